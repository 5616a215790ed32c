#pragma once

#include "base/util.h"

typedef int sort_compare(const void *a, const void *b, void *context);

/*
 * Sorts in place in O(n log n); not stable. glibc's qsort allocates a second copy of the array,
 * which would double the peak of a large table.
 */
void sort(void *items, size_t count, size_t item_size, sort_compare *compare, void *context);

/* How many of the ascending `values` are below `bound`. */
size_t count_below(const uint64_t *values, size_t count, uint64_t bound);
