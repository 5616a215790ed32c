#include "base/table.h"

#include "base/array.h"
#include "base/hash.h"

static inline uint32_t word_at(const void *key, size_t offset)
{
    uint32_t word;
    memcpy(&word, (const char *)key + offset, sizeof word);
    return word;
}

static inline size_t home_of(const struct table *table, const void *key)
{
    uint64_t hash = 0;
    for (size_t i = 0; i < table->key_size; i += 4)
        hash = hash_mix(hash, word_at(key, i));
    return (size_t)hash & (table->slot_count - 1);
}

static inline bool same_key(const struct table *table, const void *a, const void *b)
{
    for (size_t i = 0; i < table->key_size; i += 4)
        if (word_at(a, i) != word_at(b, i))
            return false;
    return true;
}

/* The slot that holds the key, or the empty one where it belongs. */
static inline uint32_t *slot_of(const struct table *table, const void *key)
{
    size_t i = home_of(table, key);
    while (table->slots[i] && !same_key(table, key, table_at(table, table->slots[i] - 1)))
        i = (i + 1) & (table->slot_count - 1);
    return &table->slots[i];
}

static void table_grow_index(struct table *table)
{
    size_t slot_count = MAX(8, 2 * table->slot_count);
    if (slot_count > UINT32_MAX)
        heap_checked(NULL);
    /* The items say where everything goes, so the old index need not outlive this. */
    table_seal(table);
    size_t size = slot_count * sizeof *table->slots;
    table->slots = memset(heap_alloc(table->kind, size), 0, size);
    table->slot_count = slot_count;
    for (size_t position = 0; position < table->count; position++) {
        size_t i = home_of(table, table_at(table, position));
        while (table->slots[i])
            i = (i + 1) & (slot_count - 1);
        table->slots[i] = (uint32_t)position + 1;
    }
}

void *table_find(const struct table *table, const void *key)
{
    uint32_t slot = table->slots ? *slot_of(table, key) : 0;
    return slot ? table_at(table, slot - 1) : NULL;
}

void *table_put(struct table *table, const void *key)
{
    if (table->count * 4 >= table->slot_count * 3)
        table_grow_index(table);
    uint32_t *slot = slot_of(table, key);
    if (*slot)
        return table_at(table, *slot - 1);

    table->items = array_reserve(table->kind, table->items, &table->capacity, table->count + 1,
                                 table->item_size);
    void *item = table_at(table, table->count++);
    *slot = (uint32_t)table->count;
    return memcpy(memset(item, 0, table->item_size), key, table->key_size);
}

void table_remove(struct table *table, void *item)
{
    /* Close the gap in the probe sequence, so that no tombstones pile up. */
    size_t mask = table->slot_count - 1;
    size_t gap = (size_t)(slot_of(table, item) - table->slots);
    for (size_t i = (gap + 1) & mask; table->slots[i]; i = (i + 1) & mask) {
        size_t home = home_of(table, table_at(table, table->slots[i] - 1));
        if (((i - home) & mask) >= ((i - gap) & mask)) {
            table->slots[gap] = table->slots[i];
            gap = i;
        }
    }
    table->slots[gap] = 0;

    void *last = table_at(table, --table->count);
    if (last != item) {
        *slot_of(table, last) = table_position(table, item) + 1;
        memcpy(item, last, table->item_size);
    }
}

void table_seal(struct table *table)
{
    heap_free(table->kind, table->slots, table->slot_count * sizeof *table->slots);
    table->slots = NULL;
    table->slot_count = 0;
}

size_t table_reopen(struct table *table)
{
    size_t count = table->count;
    table->count = 0;
    return count;
}

void table_free(struct table *table)
{
    table_seal(table);
    heap_free(table->kind, table->items, table->capacity * table->item_size);
    table->items = NULL;
    table->count = table->capacity = 0;
}
