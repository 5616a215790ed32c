#pragma once

#include "base/util.h"

typedef int sort_compare(const void *a, const void *b, void *context);

/*
 * Sorts in place in O(n log n); not stable. glibc's qsort allocates a second copy of the array,
 * which would double the peak of a large table.
 */
void sort(void *items, size_t count, size_t item_size, sort_compare *compare, void *context);

/*
 * The same, several times faster, for items that start with a uint64_t to sort by. `ties` may be
 * NULL; otherwise it must order whole items, the key included.
 */
void sort_by_key(void *items, size_t count, size_t item_size, sort_compare *ties);

/* `count` is not 0. */
double sort_for_median(double *values, size_t count);

/* Groups items by a small number, in place and in linear time. `ends` gets where each bucket ends,
 * and is followed by as many entries of scratch space. */
void sort_into_buckets(void *items, size_t count, size_t item_size, size_t *ends, size_t buckets,
                       size_t (*bucket_of)(const void *item, void *context), void *context);

/* Items that start with a uint64_t, in ascending order. */
struct keys {
    const void *items;
    size_t count, item_size;
};

static inline uint64_t keys_at(const struct keys *keys, size_t position)
{
    return *(const uint64_t *)((const char *)keys->items + position * keys->item_size);
}

/* How many are below `bound`. */
size_t keys_below(const struct keys *keys, uint64_t bound);
