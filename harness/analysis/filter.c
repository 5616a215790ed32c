#include "analysis/filter.h"

static bool is_listed(const char *list, const char *name)
{
    size_t length = strlen(name);
    for (const char *item = list; item; item = strchr(item, ',')) {
        item += *item == ',';
        if (strncmp(item, name, length) == 0 && (item[length] == ',' || !item[length]))
            return true;
    }
    return false;
}

bool filter_passes_comm(const struct filter *filter, const char *comm)
{
    return !filter->comms || is_listed(filter->comms, comm);
}

bool filter_passes_dso(const struct filter *filter, const struct dso *dso)
{
    if (!filter->dsos)
        return true;
    return dso ? is_listed(filter->dsos, dso->short_name) || is_listed(filter->dsos, dso->path)
               : is_listed(filter->dsos, UNKNOWN_NAME);
}
