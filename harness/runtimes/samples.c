#include "runtimes/samples.h"

struct sampled_amount samples_live(const struct sampled *samples)
{
    struct sampled_amount live = samples->settled;
    if (!(live.bytes >= 1)) /* sums of weights leave rounding errors */
        return (struct sampled_amount){0};
    double share = live.bytes / (live.bytes + MAX(samples->dead_bytes, 0));
    sampled_add(
        &live, (struct sampled_amount){samples->fresh.bytes * share, samples->fresh.count * share});
    return live;
}

void samples_add(struct object_heap *heap, uint32_t owner, const struct sampled *samples)
{
    struct sampled_amount live = samples_live(samples);
    heap->garbage_bytes += samples->settled.bytes + samples->fresh.bytes - live.bytes;
    *array_push(HEAP_ANALYSIS, &heap->objects) =
        (struct stack_objects){owner, live.bytes, live.count};
}

void samples_add_probed(struct object_heap *heap, struct runtime_process process)
{
    const struct runtime_tables *tables = &process.live->tables.runtime;
    uint32_t count = MIN(tables->sampled_stacks, SAMPLED_STACKS);
    if (!count)
        return;
    struct sampled *rows = heap_alloc(HEAP_ANALYSIS, count * sizeof *rows);
    for (size_t i = 0; i < SAMPLED_HEAPS; i++) {
        if (!tables->heaps[i])
            continue;
        live_heap_read(process.live, (uintptr_t)tables->heaps[i], rows, count * sizeof *rows);
        for (uint32_t id = 0; id < count; id++) {
            struct live_stack stack;
            if (!(rows[id].settled.bytes + rows[id].fresh.bytes >= 1))
                continue;
            live_heap_stack(process.live, id, &stack);
            samples_add(heap, owners_add(process.owners, stack.root, stack.frames, stack.depth),
                        &rows[id]);
        }
    }
    heap_free(HEAP_ANALYSIS, rows, count * sizeof *rows);
}
