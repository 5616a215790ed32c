#include "base/table.h"

#include "base/array.h"
#include "base/hash.h"

#define UNKNOWN UINT32_MAX

/* Calls `function` with the key's size, as a constant for the sizes on the path of every sample. */
#define WITH_KEY_SIZE(function, table, ...)                       \
    ((table)->key_size == 8    ? function(table, 8, __VA_ARGS__)  \
     : (table)->key_size == 12 ? function(table, 12, __VA_ARGS__) \
     : (table)->key_size == 24 ? function(table, 24, __VA_ARGS__) \
     : (table)->key_size == 16 ? function(table, 16, __VA_ARGS__) \
                               : function(table, (table)->key_size, __VA_ARGS__))

static ALWAYS_INLINE uint64_t hash_key(const struct table *table, size_t key_size, const void *key)
{
    (void)table;
    uint64_t hash = 0;
    for (size_t i = 0; i < key_size; i += 8) {
        uint64_t word = 0;
        memcpy(&word, (const char *)key + i, key_size - i < 8 ? 4 : 8);
        hash = hash_mix(hash, word);
    }
    return hash;
}

static inline uint32_t mask_of(const struct table *table)
{
    return (uint32_t)table->slot_count - 1;
}

/* The bits of a slot that its position leaves free hold more of the hash, which spares a search
 * from visiting the items that it merely passes. */
static inline uint32_t slot_for(const struct table *table, uint64_t hash, size_t position)
{
    return ((uint32_t)hash & ~mask_of(table)) | (uint32_t)(position + 1);
}

static inline void *item_in(const struct table *table, uint32_t slot)
{
    return table_at(table, (slot & mask_of(table)) - 1);
}

/* The slot that holds the key, or the empty one where it belongs. */
static ALWAYS_INLINE uint32_t *search(const struct table *table, size_t key_size, const void *key)
{
    uint32_t hash = (uint32_t)hash_key(table, key_size, key), mask = mask_of(table);
    for (uint32_t i = hash;; i++) {
        uint32_t *slot = &table->slots[i & mask];
        if (!*slot || ((*slot ^ hash) <= mask && memcmp(key, item_in(table, *slot), key_size) == 0))
            return slot;
    }
}

static uint32_t *slot_of(const struct table *table, const void *key)
{
    return WITH_KEY_SIZE(search, table, key);
}

static inline uint64_t hash_of(const struct table *table, const void *key)
{
    return WITH_KEY_SIZE(hash_key, table, key);
}

static void table_grow_index(struct table *table)
{
    size_t slot_count = MAX(8, 2 * table->slot_count);
    if (slot_count > UINT32_MAX)
        heap_checked(NULL);
    /* The items say where everything goes, so the old index need not outlive this. */
    table_seal(table);
    table->slots = heap_alloc_zeroed(table->kind, slot_count * sizeof *table->slots);
    table->slot_count = slot_count;
    for (size_t position = 0; position < table->count; position++) {
        uint64_t hash = hash_of(table, table_at(table, position)), i = hash;
        while (table->slots[i & mask_of(table)])
            i++;
        table->slots[i & mask_of(table)] = slot_for(table, hash, position);
    }
}

void *table_find(const struct table *table, const void *key)
{
    uint32_t slot = table->slots ? *slot_of(table, key) : 0;
    return slot ? item_in(table, slot) : NULL;
}

void *table_put(struct table *table, const void *key)
{
    if (table->count * 4 >= table->slot_count * 3)
        table_grow_index(table);
    uint32_t *slot = slot_of(table, key);
    if (*slot)
        return item_in(table, *slot);

    table->items = array_reserve(table->kind, table->items, &table->capacity, table->count + 1,
                                 table->item_size);
    *slot = slot_for(table, hash_of(table, key), table->count);
    void *item = table_at(table, table->count++);
    return memcpy(memset(item, 0, table->item_size), key, table->key_size);
}

/* Each step is taken for all the keys before the next, so that their cache misses overlap. */
static ALWAYS_INLINE void guess_all(const struct table *table, size_t key_size, const char *keys,
                                    size_t count, uint32_t *positions)
{
    uint32_t hashes[TABLE_BATCH], mask = mask_of(table);
    const uint32_t *slots = table->slots;
    for (size_t i = 0; i < count; i++) {
        hashes[i] = (uint32_t)hash_key(table, key_size, keys + i * table->item_size);
        __builtin_prefetch(&slots[hashes[i] & mask]);
    }
    for (size_t i = 0; i < count; i++) {
        uint32_t at = hashes[i], slot;
        while ((slot = slots[at & mask]) && (slot ^ hashes[i]) > mask)
            at++;
        positions[i] = (slot & mask) - 1;
        __builtin_prefetch(table_at(table, slot ? positions[i] : 0));
    }
    for (size_t i = 0; i < count; i++)
        if (positions[i] != UNKNOWN &&
            memcmp(keys + i * table->item_size, table_at(table, positions[i]), key_size) != 0)
            positions[i] = UNKNOWN;
}

void table_put_all(struct table *table, const void *items, size_t count,
                   uint32_t positions[TABLE_BATCH])
{
    if (table->slots)
        WITH_KEY_SIZE(guess_all, table, items, count, positions);
    else
        memset(positions, 0xff, count * sizeof *positions);
    for (size_t i = 0; i < count; i++)
        if (positions[i] == UNKNOWN)
            positions[i] =
                table_position(table, table_put(table, (const char *)items + i * table->item_size));
}

void table_remove(struct table *table, void *item)
{
    /* Close the gap in the probe sequence, so that no tombstones pile up. */
    size_t mask = mask_of(table);
    size_t gap = (size_t)(slot_of(table, item) - table->slots);
    for (size_t i = (gap + 1) & mask; table->slots[i]; i = (i + 1) & mask) {
        size_t home = hash_of(table, item_in(table, table->slots[i]));
        if (((i - home) & mask) >= ((i - gap) & mask)) {
            table->slots[gap] = table->slots[i];
            gap = i;
        }
    }
    table->slots[gap] = 0;

    void *last = table_at(table, --table->count);
    if (last != item) {
        *slot_of(table, last) = slot_for(table, hash_of(table, last), table_position(table, item));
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

void table_clear(struct table *table)
{
    if (table->count && table->slot_count > 64 * (table->count + 8))
        table_free(table);
    else if (table->count)
        memset(table->slots, 0, table->slot_count * sizeof *table->slots);
    table->count = 0;
}
