#include "analysis/rare_frames.h"

#include "base/sort.h"

enum {
    BATCH_SIGHTINGS = 4096,
    ROW_WORDS_MAX = sizeof(struct rare_row) / sizeof(uint64_t) + 2
};

struct rare_frames rare_frames_new(void)
{
    return (struct rare_frames){heap_alloc_zeroed(HEAP_ANALYSIS, RARE_BUCKETS * sizeof(uint64_t)),
                                .rows = TABLE_OF(HEAP_ANALYSIS, struct rare_row, own)};
}

void rare_frames_free(struct rare_frames *rare)
{
    heap_free(HEAP_ANALYSIS, rare->weights, RARE_BUCKETS * sizeof *rare->weights);
    table_free(&rare->rows);
}

void rare_frames_start(struct rare_frames *rare, uint64_t least_common, bool keeps_periods)
{
    table_free(&rare->rows);
    rare->rows.item_size = sizeof(struct rare_row) + (keeps_periods ? 2 * sizeof(uint64_t) : 0);
    rare->least_common = least_common;
    rare->batches[0].rows = rare->batches[1].rows = &rare->rows;
}

static void count_batch(void *context)
{
    struct rare_batch *batch = context;
    struct table *rows = batch->rows;
    for (size_t first = 0; first < batch->sightings.count; first += TABLE_BATCH) {
        const struct rare_sighting *seen = batch->sightings.items + first;
        size_t count = MIN(TABLE_BATCH, batch->sightings.count - first);
        uint64_t keys[TABLE_BATCH * ROW_WORDS_MAX];
        uint32_t positions[TABLE_BATCH];
        for (size_t i = 0; i < count; i++)
            memcpy((char *)keys + i * rows->item_size, &seen[i], rows->key_size);
        table_put_all(rows, keys, count, positions);
        for (size_t i = 0; i < count; i++) {
            struct rare_row *row = table_at(rows, positions[i]);
            row->own += seen[i].is_own;
            row->inclusive++;
            if (rows->item_size > sizeof *row) {
                row->periods[0] += seen[i].is_own ? seen[i].period : 0;
                row->periods[1] += seen[i].period;
            }
        }
    }
    batch->sightings.count = 0;
}

void rare_frames_add(struct rare_frames *rare, struct rare_sighting sighting)
{
    *array_push(HEAP_ANALYSIS, &rare->batches[rare->filling].sightings) = sighting;
}

static int by_place(const void *left, const void *right, void *context)
{
    (void)context;
    const struct rare_sighting *a = left, *b = right;
    return a->address != b->address ? ORDER(a->address, b->address) : ORDER(a->module, b->module);
}

static size_t merge_repeats(struct rare_sighting *stack, size_t count)
{
    size_t last = 0;
    sort_by_key(stack, count, sizeof *stack, by_place);
    for (size_t i = 1; i < count; i++) {
        if (by_place(&stack[last], &stack[i], NULL))
            stack[++last] = stack[i];
        else
            stack[last].is_own |= stack[i].is_own;
    }
    return last + 1;
}

void rare_frames_end_stack(struct rare_frames *rare)
{
    struct rare_batch *batch = &rare->batches[rare->filling];
    size_t start = rare->stack_start, *end = &batch->sightings.count;
    if (*end > start + 1)
        *end = start + merge_repeats(batch->sightings.items + start, *end - start);
    rare->stack_start = *end < BATCH_SIGHTINGS ? *end : 0;
    if (*end >= BATCH_SIGHTINGS) {
        background_start(&rare->helper, count_batch, batch);
        rare->filling = !rare->filling;
    }
}

void rare_frames_finish(struct rare_frames *rare)
{
    background_free(&rare->helper);
    count_batch(&rare->batches[rare->filling]);
    rare->stack_start = 0;
    table_seal(&rare->rows);
    for (size_t i = 0; i < LENGTH(rare->batches); i++)
        array_free(HEAP_ANALYSIS, &rare->batches[i].sightings);
}
