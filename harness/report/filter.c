#include "report/filter.h"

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

bool filter_passes_symbol(const struct filter *filter, const char *symbol)
{
    return !filter->symbols.list.count || (symbol && words_contain(&filter->symbols, symbol));
}

static bool passes_id(const struct task_ids *ids, int32_t id)
{
    array_for_each(const int32_t, listed, &ids->list) {
        if (*listed == id)
            return true;
    }
    return !ids->list.count;
}

bool filter_passes_task(const struct filter *filter, int32_t pid, int32_t tid)
{
    return passes_id(&filter->pids, pid) && passes_id(&filter->tids, tid);
}

void filter_free(struct filter *filter)
{
    words_free(&filter->comms);
    words_free(&filter->symbols);
    words_free(&filter->dsos);
    array_free(HEAP_ANALYSIS, &filter->pids.list);
    array_free(HEAP_ANALYSIS, &filter->tids.list);
}
