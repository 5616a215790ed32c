#include "symbols/sieve.h"

static size_t gap_bytes(const struct keys *wanted)
{
    return (wanted->count + 1) * sizeof(uint64_t);
}

struct sieve sieve_new(const struct keys *wanted)
{
    return (struct sieve){wanted,
                          heap_alloc_zeroed(HEAP_SYMBOLS, gap_bytes(wanted)),
                          {HEAP_SYMBOLS, sizeof(uint64_t), .item_size = sizeof(uint64_t)}};
}

void sieve_free(struct sieve *sieve)
{
    heap_free(HEAP_SYMBOLS, sieve->last_starts, gap_bytes(sieve->wanted));
    table_free(&sieve->starts);
}

void sieve_note(struct sieve *sieve, uint64_t start, uint64_t size)
{
    size_t gap = keys_below(sieve->wanted, start);
    sieve->last_starts[gap] = MAX(sieve->last_starts[gap], add_saturating(start, 1));
    if (gap < sieve->wanted->count && keys_at(sieve->wanted, gap) - start < size)
        table_put(&sieve->starts, &start);
}

void sieve_end_table(struct sieve *sieve)
{
    for (size_t gap = 0; gap <= sieve->wanted->count; gap++)
        if (sieve->last_starts[gap])
            table_put(&sieve->starts, &(uint64_t){sieve->last_starts[gap] - 1});
    memset(sieve->last_starts, 0, gap_bytes(sieve->wanted));
}
