#include "base/array.h"

void *array_reserve(enum heap_kind kind, void *items, size_t *capacity, size_t wanted,
                    size_t item_size)
{
    if (items && wanted <= *capacity)
        return items;
    size_t grown = MAX(wanted, *capacity + *capacity / 2 + 4);
    items = heap_resize(kind, items, *capacity * item_size, grown * item_size);
    *capacity = grown;
    return items;
}

void *array_trim(enum heap_kind kind, void *items, size_t *capacity, size_t count, size_t item_size)
{
    if (count == 0 || count == *capacity)
        return items;
    items = heap_resize(kind, items, *capacity * item_size, count * item_size);
    *capacity = count;
    return items;
}
