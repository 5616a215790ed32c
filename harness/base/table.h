/*
 * A hash table of fixed-size items, each starting with its key. Items sit densely in the order
 * of insertion, so an item's position can serve as its id as long as none is removed.
 * Pointers to items last until the next insertion or removal.
 */
#pragma once

#include "base/heap.h"

struct table {
    enum heap_kind kind;
    size_t key_size; /* a multiple of 4, without padding */
    size_t item_size;
    void *items;
    size_t count, capacity;
    uint32_t *slots; /* linear probing; 0 is empty, else the low bits are a position plus 1 */
    size_t slot_count;
};

/* The key is everything before `first_value`. */
#define TABLE_OF(heap, type, first_value) \
    ((struct table){                      \
        .kind = (heap), .key_size = offsetof(type, first_value), .item_size = sizeof(type)})

/* Leaves the table empty and usable. */
void table_free(struct table *table);

/* The same, but it keeps its memory unless that is far more than it was using. */
void table_clear(struct table *table);

void *table_find(const struct table *table, const void *key);

/* Finds the item, or adds it with zeros after the key. */
void *table_put(struct table *table, const void *key) __attribute__((returns_nonnull));

enum {
    TABLE_BATCH = 64
};

/* Puts the keys of up to TABLE_BATCH items, and gives their positions. Faster in a large table. */
void table_put_all(struct table *table, const void *items, size_t count,
                   uint32_t positions[TABLE_BATCH]);

/* The last item takes the place of the removed one. */
void table_remove(struct table *table, void *item);

/* Frees the index. The items may then be changed and reordered, but no longer looked up. */
void table_seal(struct table *table);

/*
 * Empties a sealed table but leaves its items in place, and returns their number. Putting them
 * back in order, under new keys, then merges them without a second copy.
 */
size_t table_reopen(struct table *table);

static inline void *table_at(const struct table *table, size_t position)
{
    return (char *)table->items + position * table->item_size;
}

static inline uint32_t table_position(const struct table *table, const void *item)
{
    return (uint32_t)((size_t)((const char *)item - (const char *)table->items) / table->item_size);
}
