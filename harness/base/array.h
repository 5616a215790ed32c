/* A growable array. All zero is empty; growing moves the items. Arguments are evaluated twice. */
#pragma once

#include "base/heap.h"

#define ARRAY(type)             \
    struct {                    \
        type *items;            \
        size_t count, capacity; \
    }

/* Adds `n` uninitialised items and points to the first. */
#define array_extend(kind, array, n)                                               \
    ((array)->items = array_reserve(kind, (array)->items, &(array)->capacity,      \
                                    (array)->count + (n), sizeof *(array)->items), \
     (array)->count += (n), (array)->items + (array)->count - (n))

#define array_push(kind, array) array_extend(kind, array, 1)

/* Gives back the spare capacity. */
#define array_shrink(kind, array)                                                          \
    ((array)->items = array_trim(kind, (array)->items, &(array)->capacity, (array)->count, \
                                 sizeof *(array)->items))

#define array_free(kind, array)                                                   \
    (heap_free(kind, (array)->items, (array)->capacity * sizeof *(array)->items), \
     (array)->items = NULL, (array)->count = (array)->capacity = 0)

// NOLINTBEGIN(bugprone-macro-parentheses): a declaration cannot be parenthesised
#define array_for_each(type, item, array) \
    for (type *item = (array)->items; item && item < (array)->items + (array)->count; item++)
// NOLINTEND(bugprone-macro-parentheses)

/* Returns `items`, moved if need be, with room for `wanted` of them. */
void *array_reserve(enum heap_kind kind, void *items, size_t *capacity, size_t wanted,
                    size_t item_size) __attribute__((returns_nonnull));
void *array_trim(enum heap_kind kind, void *items, size_t *capacity, size_t count,
                 size_t item_size);
