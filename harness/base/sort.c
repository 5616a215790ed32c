#include "base/sort.h"

enum {
    SHORT_RANGE = 16,
    RADIX_BITS = 8
};

struct sorter {
    size_t size;
    sort_compare *compare;
    void *context;
};

static inline bool before(const struct sorter *sorter, const char *a, const char *b)
{
    return sorter->compare(a, b, sorter->context) < 0;
}

static inline void swap(const struct sorter *sorter, char *a, char *b)
{
    size_t i = 0;
    for (uint64_t x, y; i + sizeof x <= sorter->size; i += sizeof x) {
        memcpy(&x, a + i, sizeof x);
        memcpy(&y, b + i, sizeof y);
        memcpy(a + i, &y, sizeof y);
        memcpy(b + i, &x, sizeof x);
    }
    for (; i < sorter->size; i++) {
        char byte = a[i];
        a[i] = b[i];
        b[i] = byte;
    }
}

static void sift_down(const struct sorter *sorter, char *items, size_t parent, size_t count)
{
    size_t size = sorter->size;
    for (size_t child; (child = 2 * parent + 1) < count; parent = child) {
        if (child + 1 < count && before(sorter, items + child * size, items + (child + 1) * size))
            child++;
        if (!before(sorter, items + parent * size, items + child * size))
            return;
        swap(sorter, items + parent * size, items + child * size);
    }
}

static void heap_sort(const struct sorter *sorter, char *items, size_t count)
{
    for (size_t i = count / 2; i-- > 0;)
        sift_down(sorter, items, i, count);
    while (count-- > 1) {
        swap(sorter, items, items + count * sorter->size);
        sift_down(sorter, items, 0, count);
    }
}

static void insertion_sort(const struct sorter *sorter, char *items, size_t count)
{
    size_t size = sorter->size;
    for (size_t i = 1; i < count; i++)
        for (char *item = items + i * size; item > items && before(sorter, item, item - size);
             item -= size)
            swap(sorter, item, item - size);
}

/* Partitions around a median of three, and returns where that ends up. */
static size_t partition(const struct sorter *sorter, char *items, size_t count)
{
    size_t size = sorter->size;
    char *middle = items + count / 2 * size, *last = items + (count - 1) * size;
    if (before(sorter, items, middle))
        swap(sorter, items, middle);
    if (before(sorter, last, items)) {
        swap(sorter, last, items);
        if (before(sorter, items, middle))
            swap(sorter, items, middle);
    }

    char *low = items, *high = last + size;
    for (;;) {
        do
            low += size;
        while (low < last && before(sorter, low, items));
        do
            high -= size;
        while (before(sorter, items, high));
        if (low >= high)
            break;
        swap(sorter, low, high);
    }
    swap(sorter, items, high);
    return (size_t)(high - items) / size;
}

static void intro_sort(const struct sorter *sorter, char *items, size_t count, unsigned depth)
{
    while (count > SHORT_RANGE) {
        if (depth-- == 0) {
            heap_sort(sorter, items, count);
            return;
        }
        size_t pivot = partition(sorter, items, count);
        intro_sort(sorter, items + (pivot + 1) * sorter->size, count - pivot - 1, depth);
        count = pivot;
    }
    insertion_sort(sorter, items, count);
}

void sort(void *items, size_t count, size_t item_size, sort_compare *compare, void *context)
{
    unsigned depth = 0;
    for (size_t n = count; n; n /= 2)
        depth += 2;
    intro_sort(&(struct sorter){item_size, compare, context}, items, count, depth);
}

static ALWAYS_INLINE void distribute(char *items, size_t count, size_t size, size_t *ends,
                                     size_t buckets, size_t (*bucket_of)(const void *, void *),
                                     void *context)
{
    size_t *next = ends + buckets;
    memset(ends, 0, buckets * sizeof *ends);
    for (size_t i = 0; i < count; i++)
        ends[bucket_of(items + i * size, context)]++;
    for (size_t bucket = 0, end = 0; bucket < buckets; bucket++) {
        next[bucket] = end;
        ends[bucket] = end += ends[bucket];
    }
    /* Each swap puts one item in its bucket for good. */
    for (size_t bucket = 0; bucket < buckets; bucket++) {
        while (next[bucket] < ends[bucket]) {
            char *item = items + next[bucket] * size;
            swap(&(struct sorter){.size = size}, item,
                 items + next[bucket_of(item, context)]++ * size);
        }
    }
}

void sort_into_buckets(void *items, size_t count, size_t item_size, size_t *ends, size_t buckets,
                       size_t (*bucket_of)(const void *item, void *context), void *context)
{
    distribute(items, count, item_size, ends, buckets, bucket_of, context);
}

static inline uint64_t key_of(const void *item)
{
    return *(const uint64_t *)item;
}

struct digit {
    int shift;
    size_t mask;
};

static inline size_t digit_of(const void *item, void *context)
{
    const struct digit *digit = context;
    return key_of(item) >> digit->shift & digit->mask;
}

/* A radix sort, from the highest bit in which the keys differ. */
static ALWAYS_INLINE void radix_sort(char *items, size_t count, size_t size, sort_compare *ties)
{
    if (count <= SHORT_RANGE) {
        for (char *next = items + size; next < items + count * size; next += size)
            for (char *item = next; item > items && (key_of(item) == key_of(item - size)
                                                         ? ties && ties(item, item - size, NULL) < 0
                                                         : key_of(item) < key_of(item - size));
                 item -= size)
                swap(&(struct sorter){.size = size}, item, item - size);
        return;
    }
    uint64_t differing = 0;
    for (size_t i = 1; i < count; i++)
        differing |= key_of(items) ^ key_of(items + i * size);
    if (!differing) {
        if (ties)
            sort(items, count, size, ties, NULL);
        return;
    }
    int bits = MIN(RADIX_BITS, 62 - __builtin_clzll(count));
    struct digit digit = {MAX(64 - __builtin_clzll(differing) - bits, 0), ((size_t)1 << bits) - 1};
    size_t ends[2 << RADIX_BITS];
    distribute(items, count, size, ends, digit.mask + 1, digit_of, &digit);
    for (size_t bucket = 0, start = 0; bucket <= digit.mask; start = ends[bucket++])
        if (ends[bucket] - start > 1)
            sort_by_key(items + start * size, ends[bucket] - start, size, ties);
}

void sort_by_key(void *items, size_t count, size_t item_size, sort_compare *ties)
{
    /* Symbols and histogram cells both have 24 bytes, and a constant size makes swaps cheap. */
    if (item_size == 24 && count > 1)
        radix_sort(items, count, 24, ties);
    else if (count > 1)
        radix_sort(items, count, item_size, ties);
}

size_t keys_below(const struct keys *keys, uint64_t bound)
{
    size_t first = 0, count = keys->count;
    for (size_t half; (half = count / 2); count -= half)
        first += keys_at(keys, first + half - 1) < bound ? half : 0;
    return first + (count && keys_at(keys, first) < bound);
}

static int by_value(const void *a, const void *b, void *context)
{
    (void)context;
    return ORDER(*(const double *)a, *(const double *)b);
}

double sort_for_median(double *values, size_t count)
{
    sort(values, count, sizeof *values, by_value, NULL);
    return (values[(count - 1) / 2] + values[count / 2]) / 2;
}
