#include "holders/object_heaps.h"

#include "base/sort.h"

#include <unistd.h>

#define GARBAGE "(garbage, not yet collected)"

uint64_t object_resident_bytes(const struct resident_process *process, struct range object)
{
    const uint64_t page_bytes = (uint64_t)getpagesize();
    const struct page_run *runs = process->runs.items;
    size_t below = keys_below(&(struct keys){runs, process->runs.count, sizeof *runs},
                              object.start / page_bytes + 1);
    uint64_t bytes = 0;
    for (size_t i = below ? below - 1 : 0;
         i < process->runs.count && runs[i].first * page_bytes < object.end; i++)
        bytes += subtract_saturating(MIN((runs[i].first + runs[i].count) * page_bytes, object.end),
                                     MAX(runs[i].first * page_bytes, object.start));
    return bytes;
}

/* Returns what they leave of `room`. */
static double charge_within(struct census *census, const struct stack_objects *objects,
                            size_t count, double room)
{
    double sum = 0;
    for (size_t i = 0; i < count; i++)
        sum += objects[i].bytes + objects[i].unjudged_bytes;
    double scale = sum > room ? room / sum : 1;
    for (size_t i = 0; i < count; i++) {
        census_add(census, HOLDER_OBJECTS, objects[i].owner,
                   (struct held){objects[i].bytes * scale, objects[i].count});
        if (objects[i].unjudged_bytes > 0)
            census_add(census, HOLDER_PAGES, objects[i].owner,
                       (struct held){objects[i].unjudged_bytes * scale});
        owners_drop(census->owners, objects[i].owner);
    }
    return MAX(room - sum, 0);
}

void object_heap_charge(const struct object_heap *heap, double arena_bytes, struct census *census)
{
    double left = charge_within(census, heap->measured.items, heap->measured.count, arena_bytes);
    left = charge_within(census, heap->objects.items, heap->objects.count, left);
    double garbage = MIN(heap->garbage_bytes, left);
    if (garbage > 0)
        census_add_label(census, HOLDER_FREE, GARBAGE, (struct held){garbage});
    if (left > garbage)
        census_add_label(census, HOLDER_FREE, heap->rest, (struct held){left - garbage});
}

void object_heap_free(struct object_heap *heap)
{
    array_free(HEAP_ANALYSIS, &heap->arenas);
    array_free(HEAP_ANALYSIS, &heap->measured);
    array_free(HEAP_ANALYSIS, &heap->objects);
}
