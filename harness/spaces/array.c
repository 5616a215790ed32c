/*
 * As perf 6.12 to 7.3 do it: a sorted array of pointers to counted maps. A map never changes once
 * it is in an array, so the three storages differ only in what a fork copies.
 */
#include "base/heap.h"
#include "spaces/space.h"

enum {
    FIRST_CAPACITY = 32,
    PERF_MAPS_BYTES = 104 /* perf's struct maps, which also has a lock and a second array */
};

struct array_map {
    struct mapbench_mapping mapping;
    uint32_t refs;
};

_Static_assert(sizeof(void *) != 8 || sizeof(struct array_map) == 56, "perf's map has 56 bytes");

struct map_array {
    struct array_map **slots;
    uint32_t count, capacity;
    uint32_t *users; /* of the slots, once they have been lent */
    size_t size;
};

static struct map_array *map_array_new(bool may_lend)
{
    /* Only the lending perf has the member `users`. */
    size_t size = PERF_MAPS_BYTES + (may_lend ? sizeof(uint32_t *) : 0);
    struct map_array *array = heap_alloc(HEAP_MAPS, size);
    *array = (struct map_array){.size = size};
    return array;
}

static struct array_map *array_map_new(const struct mapbench_mapping *mapping)
{
    struct array_map *map = heap_alloc(HEAP_MAPS, sizeof *map);
    *map = (struct array_map){*mapping, 1};
    return map;
}

static struct array_map *array_map_clone(const struct array_map *original)
{
    struct array_map *map = heap_alloc(HEAP_MAPS, sizeof *map);
    *map = (struct array_map){original->mapping, 1};
    return map;
}

static void array_map_put(struct array_map *map)
{
    if (--map->refs == 0)
        heap_free(HEAP_MAPS, map, sizeof *map);
}

static size_t slot_bytes(size_t count)
{
    return count * sizeof(struct array_map *);
}

/* Gives `to` slots of its own, with the same capacity and the same maps. */
static void copy_slots(struct map_array *to, const struct map_array *from)
{
    struct array_map **slots = heap_alloc(HEAP_MAPS, slot_bytes(from->capacity));
    for (uint32_t i = 0; i < from->count; i++)
        (slots[i] = from->slots[i])->refs++;
    to->count = from->count;
    to->capacity = from->capacity;
    to->slots = slots;
}

static void shared_inherit(void *instance, struct mapbench_space *child,
                           struct mapbench_space *parent)
{
    (void)instance;
    if (parent->maps)
        copy_slots(child->maps = map_array_new(false), parent->maps);
}

static void cloning_inherit(void *instance, struct mapbench_space *child,
                            struct mapbench_space *parent)
{
    shared_inherit(instance, child, parent);
    struct map_array *array = child->maps;
    for (uint32_t i = 0; array && i < array->count; i++) {
        array->slots[i]->refs--;
        array->slots[i] = array_map_clone(array->slots[i]);
        ((uint64_t *)instance)[MAPS_COPIED]++;
    }
}

static void lent_inherit(void *instance, struct mapbench_space *child,
                         struct mapbench_space *parent)
{
    struct map_array *lender = parent->maps;
    if (!lender)
        return;
    if (!lender->users)
        *(lender->users = heap_alloc(HEAP_MAPS, sizeof *lender->users)) = 1;
    ++*lender->users;
    *(struct map_array *)(child->maps = map_array_new(true)) = *lender;
    ((uint64_t *)instance)[TABLES_LENT]++;
}

/* Returns whether others still use the slots. */
static bool stop_sharing(struct map_array *array)
{
    bool has_others = array->users && --*array->users;
    if (!has_others)
        heap_free(HEAP_MAPS, array->users, sizeof *array->users);
    array->users = NULL;
    return has_others;
}

static uint32_t first_ending_after(const struct map_array *array, uint64_t address)
{
    uint32_t low = 0, high = array->count;
    while (low < high) {
        uint32_t middle = low + (high - low) / 2;
        if (array->slots[middle]->mapping.end > address)
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

/* Puts `added` maps in place of those from `first` up to `end`. */
static void splice(struct map_array *array, uint32_t first, uint32_t end, struct array_map **maps,
                   uint32_t added)
{
    uint32_t count = array->count - (end - first) + added;
    for (uint32_t i = first; i < end; i++)
        array_map_put(array->slots[i]);
    if (count > array->capacity) {
        uint32_t capacity = array->capacity ? 2 * array->capacity : FIRST_CAPACITY;
        array->slots =
            heap_resize(HEAP_MAPS, array->slots, slot_bytes(array->capacity), slot_bytes(capacity));
        array->capacity = capacity;
    }
    memmove(array->slots + first + added, array->slots + end, slot_bytes(array->count - end));
    memcpy(array->slots + first, maps, slot_bytes(added));
    array->count = count;
}

static void insert(struct map_array *array, const struct mapbench_mapping *mapping)
{
    uint32_t first = first_ending_after(array, mapping->start), end = first, added = 0;
    while (end < array->count && array->slots[end]->mapping.start < mapping->end)
        end++;
    struct array_map *maps[3];
    if (first < end && array->slots[first]->mapping.start < mapping->start) {
        maps[added] = array_map_clone(array->slots[first]);
        maps[added++]->mapping.end = mapping->start;
    }
    maps[added++] = array_map_new(mapping);
    if (first < end && array->slots[end - 1]->mapping.end > mapping->end) {
        struct mapbench_mapping *rest =
            &(maps[added++] = array_map_clone(array->slots[end - 1]))->mapping;
        rest->pgoff += mapping->end - rest->start;
        rest->start = mapping->end;
    }
    splice(array, first, end, maps, added);
}

static void array_map(void *instance, struct mapbench_space *space,
                      const struct mapbench_mapping *mapping)
{
    (void)instance;
    insert(space->maps ? space->maps : (space->maps = map_array_new(false)), mapping);
}

static void lent_map(void *instance, struct mapbench_space *space,
                     const struct mapbench_mapping *mapping)
{
    struct map_array *array = space->maps ? space->maps : (space->maps = map_array_new(true));
    if (stop_sharing(array)) {
        copy_slots(array, array);
        ((uint64_t *)instance)[TABLES_COPIED]++;
    }
    insert(array, mapping);
}

static const struct mapbench_mapping *array_next(void *instance, const struct mapbench_space *space,
                                                 uint64_t address)
{
    (void)instance;
    const struct map_array *array = space->maps;
    uint32_t position = array ? first_ending_after(array, address) : 0;
    return array && position < array->count ? &array->slots[position]->mapping : NULL;
}

static size_t array_count(void *instance, const struct mapbench_space *space)
{
    (void)instance;
    return space->maps ? ((const struct map_array *)space->maps)->count : 0;
}

static void array_clear(void *instance, struct mapbench_space *space)
{
    struct map_array *array = space->maps;
    if (!array)
        return;
    if (stop_sharing(array)) {
        ((uint64_t *)instance)[TABLES_GIVEN_BACK]++;
    } else {
        for (uint32_t i = 0; i < array->count; i++)
            array_map_put(array->slots[i]);
        heap_free(HEAP_MAPS, array->slots, slot_bytes(array->capacity));
    }
    heap_free(HEAP_MAPS, array, array->size);
    space->maps = NULL;
}

#define ARRAY_STORAGE(name, on_fork, on_mmap)                                               \
    {                                                                                       \
        BUILT_IN_STORAGE(name), .inherit = (on_fork), .map = (on_mmap), .next = array_next, \
                                .count = array_count, .clear = array_clear                  \
    }

const struct mapbench_storage array_storage = ARRAY_STORAGE("array", cloning_inherit, array_map);
const struct mapbench_storage array_shared_storage =
    ARRAY_STORAGE("array-shared", shared_inherit, array_map);
const struct mapbench_storage array_lent_storage =
    ARRAY_STORAGE("array-lent", lent_inherit, lent_map);
