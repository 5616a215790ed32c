#include "runtimes/samples.h"

enum {
    KIN_DEPTH = 4
};

/* Bytes that have met a collection. */
struct survival {
    double live, dead;
};

/* All stacks that have the same innermost calls. */
struct kin {
    uint64_t hash;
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

static struct survival *of_kin(struct table *kin, const struct owner *owner, size_t depth)
{
    uint64_t hash = hash_mix(1, depth);
    for (size_t i = 0; i < MIN(depth, owner->depth); i++)
        hash = hash_mix(hash + 1, owner->frames[i]);
    return &((struct kin *)table_put(kin, &hash))->survival;
}

static bool is_evidence(struct survival past)
{
    return past.live + past.dead > 0;
}

static struct survival nearest_past(struct table *kin, const struct owner *owner,
                                    struct survival past)
{
    for (size_t depth = KIN_DEPTH; depth && !is_evidence(past); depth--)
        past = *of_kin(kin, owner, depth);
    return past;
}

static struct sampled_amount live_part(const struct sampled *sampled, double share)
{
    struct sampled_amount live = {sampled->fresh.bytes * share, sampled->fresh.count * share};
    sampled_add(&live, sampled->settled);
    return live.bytes >= 1 ? live : (struct sampled_amount){0};
}

void samples_move(struct samples *samples, const struct owners *owners, struct object_heap *heap)
{
    struct table kin = TABLE_OF(HEAP_ANALYSIS, struct kin, survival);
    array_for_each(const struct stack_samples, stack, &samples->stacks) {
        struct survival own = survival_of(&stack->sampled);
        for (size_t depth = 1; depth <= KIN_DEPTH; depth++) {
            struct survival *sum = of_kin(&kin, owners->list.items[stack->owner], depth);
            *sum = (struct survival){sum->live + own.live, sum->dead + own.dead};
        }
    }
    array_for_each(const struct stack_samples, stack, &samples->stacks) {
        const struct sampled *sampled = &stack->sampled;
        struct survival past =
            nearest_past(&kin, owners->list.items[stack->owner], survival_of(sampled));
        struct sampled_amount live =
            live_part(sampled, past.live > 0 ? past.live / (past.live + past.dead) : 0);
        double unjudged = is_evidence(past) ? 0 : whole(sampled->fresh.bytes);
        heap->garbage_bytes +=
            sampled->settled.bytes + sampled->fresh.bytes - live.bytes - unjudged;
        *array_push(HEAP_ANALYSIS, &heap->objects) =
            (struct stack_objects){stack->owner, live.bytes, live.count, unjudged};
    }
    table_free(&kin);
    array_free(HEAP_ANALYSIS, &samples->stacks);
}

void samples_add_probed(struct object_heap *heap, struct runtime_process process, const char *rest)
{
    const struct runtime_tables *tables = &process.live->tables.runtime;
    uint32_t count = MIN(tables->sampled_stacks, SAMPLED_STACKS);
    if (!count || tables->misses_objects)
        return;
    heap->rest = rest;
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
