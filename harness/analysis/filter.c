#include "analysis/filter.h"

bool filter_passes_comm(const struct filter *filter, const char *comm)
{
    return !filter->comms.list.count || words_contain(&filter->comms, comm);
}

bool filter_passes_dso(const struct filter *filter, const struct dso *dso)
{
    if (!filter->dsos.list.count)
        return true;
    return dso ? words_contain(&filter->dsos, dso->short_name) ||
                     words_contain(&filter->dsos, dso->path)
               : words_contain(&filter->dsos, UNKNOWN_NAME);
}
