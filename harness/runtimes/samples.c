#include "runtimes/samples.h"

/* Bytes that have met a collection. */
struct survival {
    double live, dead;
};

struct line_survival {
    uint64_t frame;
    struct survival survival;
};

/* Sums of weights leave rounding errors. */
static double whole(double bytes)
{
    return bytes >= 1 ? bytes : 0;
}

static struct survival survival_of(const struct sampled *sampled)
{
    return (struct survival){whole(sampled->settled.bytes), whole(sampled->dead_bytes)};
}

static struct survival *of_line(struct table *lines, const struct owner *owner)
{
    uint64_t frame = owner->depth ? owner->frames[0] : 0;
    return &((struct line_survival *)table_put(lines, &frame))->survival;
}

static struct sampled_amount live_part(const struct sampled *sampled, struct survival line)
{
    struct survival own = survival_of(sampled), past = own.live + own.dead > 0 ? own : line;
    double share = past.live > 0 ? past.live / (past.live + past.dead) : 0;
    struct sampled_amount live = {sampled->fresh.bytes * share, sampled->fresh.count * share};
    sampled_add(&live, sampled->settled);
    return live.bytes >= 1 ? live : (struct sampled_amount){0};
}

void samples_move(struct samples *samples, const struct owners *owners, struct object_heap *heap)
{
    struct table lines = TABLE_OF(HEAP_ANALYSIS, struct line_survival, survival);
    array_for_each(const struct stack_samples, stack, &samples->stacks) {
        struct survival *sum = of_line(&lines, owners->list.items[stack->owner]),
                        own = survival_of(&stack->sampled);
        *sum = (struct survival){sum->live + own.live, sum->dead + own.dead};
    }
    array_for_each(const struct stack_samples, stack, &samples->stacks) {
        const struct sampled *sampled = &stack->sampled;
        struct sampled_amount live =
            live_part(sampled, *of_line(&lines, owners->list.items[stack->owner]));
        heap->garbage_bytes += sampled->settled.bytes + sampled->fresh.bytes - live.bytes;
        *array_push(HEAP_ANALYSIS, &heap->objects) =
            (struct stack_objects){stack->owner, live.bytes, live.count};
    }
    table_free(&lines);
    array_free(HEAP_ANALYSIS, &samples->stacks);
}

void samples_add_probed(struct object_heap *heap, struct runtime_process process)
{
    const struct runtime_tables *tables = &process.live->tables.runtime;
    uint32_t count = MIN(tables->sampled_stacks, SAMPLED_STACKS);
    if (!count)
        return;
    struct samples samples = {0};
    struct sampled *rows = heap_alloc(HEAP_ANALYSIS, count * sizeof *rows);
    for (size_t i = 0; i < SAMPLED_HEAPS; i++) {
        if (!tables->heaps[i])
            continue;
        live_heap_read(process.live, (uintptr_t)tables->heaps[i], rows, count * sizeof *rows);
        for (uint32_t id = 0; id < count; id++) {
            struct live_stack stack;
            if (!(rows[id].settled.bytes + rows[id].fresh.bytes + rows[id].dead_bytes >= 1))
                continue;
            live_heap_stack(process.live, id, &stack);
            *array_push(HEAP_ANALYSIS, &samples.stacks) = (struct stack_samples){
                owners_add(process.owners, stack.root, stack.frames, stack.depth), rows[id]};
        }
    }
    heap_free(HEAP_ANALYSIS, rows, count * sizeof *rows);
    samples_move(&samples, process.owners, heap);
}
