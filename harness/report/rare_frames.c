#include "report/rare_frames.h"

#include "base/sort.h"

enum {
    ROW_WORDS_MAX = sizeof(struct rare_row) / sizeof(uint64_t) + 2
};

static void count_occurrences(const void *items, size_t size, void *context)
{
    struct table *rows = context;
    for (size_t first = 0, end = size / sizeof(struct rare_occurrence); first < end;
         first += TABLE_BATCH) {
        const struct rare_occurrence *seen = (const struct rare_occurrence *)items + first;
        size_t count = MIN(TABLE_BATCH, end - first);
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
}

void rare_frames_init(struct rare_frames *rare)
{
    *rare = (struct rare_frames){heap_alloc_zeroed(HEAP_ANALYSIS, RARE_BUCKETS * sizeof(uint64_t)),
                                 .rows = TABLE_OF(HEAP_ANALYSIS, struct rare_row, own),
                                 .occurrences = {count_occurrences, .context = &rare->rows}};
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
    for (size_t bucket = 0; bucket < RARE_BUCKETS; bucket++)
        rare->is_common[bucket / 64] |= (uint64_t)(rare->weights[bucket] >= least_common)
                                        << bucket % 64;
}

void rare_frames_add(struct rare_frames *rare, struct rare_occurrence occurrence)
{
    *(struct rare_occurrence *)relay_extend(&rare->occurrences, sizeof occurrence) = occurrence;
    rare->in_stack++;
}

static int by_place(const void *left, const void *right, void *context)
{
    (void)context;
    const struct rare_occurrence *a = left, *b = right;
    return a->address != b->address ? ORDER(a->address, b->address) : ORDER(a->module, b->module);
}

static size_t merge_repeats(struct rare_occurrence *stack, size_t count)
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
    struct relay *relay = &rare->occurrences;
    if (rare->in_stack > 1) {
        relay->filling.count -= rare->in_stack * sizeof(struct rare_occurrence);
        void *stack = relay_extend(relay, 0);
        relay_extend(relay, merge_repeats(stack, rare->in_stack) * sizeof(struct rare_occurrence));
    }
    rare->in_stack = 0;
    relay_offer(relay);
}

void rare_frames_finish(struct rare_frames *rare)
{
    relay_finish(&rare->occurrences);
    table_seal(&rare->rows);
}
