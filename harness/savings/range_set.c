#include "savings/range_set.h"

#include "base/sort.h"

void range_set_free(struct range_set *set)
{
    array_free(HEAP_ANALYSIS, &set->list);
}

void range_set_add(struct range_set *set, struct range range)
{
    if (set->list.count && set->list.items[set->list.count - 1].end == range.start)
        set->list.items[set->list.count - 1].end = range.end;
    else
        *array_push(HEAP_ANALYSIS, &set->list) = range;
}

struct range range_set_first(const struct range_set *set, struct range within)
{
    const struct range *ranges = set->list.items;
    size_t at = keys_below(&(struct keys){ranges, set->list.count, sizeof *ranges}, within.start);
    at -= at && ranges[at - 1].end > within.start;
    if (at == set->list.count || MAX(ranges[at].start, within.start) >= within.end)
        return (struct range){within.end, within.end};
    return (struct range){MAX(ranges[at].start, within.start), MIN(ranges[at].end, within.end)};
}

uint64_t range_set_bytes(const struct range_set *set, struct range within)
{
    uint64_t bytes = 0;
    while (within.start < within.end) {
        struct range stretch = range_set_first(set, within);
        bytes += stretch.end - stretch.start;
        within.start = stretch.end;
    }
    return bytes;
}
