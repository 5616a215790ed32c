#include "base/sort.h"

enum {
    SHORT_RANGE = 12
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

size_t count_below(const uint64_t *values, size_t count, uint64_t bound)
{
    size_t low = 0;
    while (low < count) {
        size_t middle = low + (count - low) / 2;
        if (values[middle] < bound)
            low = middle + 1;
        else
            count = middle;
    }
    return low;
}
