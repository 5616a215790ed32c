/* The 2019 proposal: a fork copies a small node per map, and the rest is shared until written. */
#include "base/heap.h"
#include "spaces/perf_map.h"

struct map_shared {
    struct perf_map_fields fields;
    size_t refs;
};

struct map_node {
    struct node node;
    struct map_shared *shared;
};

static struct map_shared *map_shared_new(const struct mapbench_mapping *mapping)
{
    struct map_shared *shared = heap_new(HEAP_MAPS, struct map_shared);
    shared->fields.mapping = *mapping;
    shared->refs = 1;
    return shared;
}

static const struct mapbench_mapping *map_node_mapping(const struct node *node)
{
    return &((const struct map_node *)node)->shared->fields.mapping;
}

static struct node *map_node_new(const struct mapbench_mapping *mapping)
{
    struct map_node *map = heap_new(HEAP_MAPS, struct map_node);
    map->shared = map_shared_new(mapping);
    return &map->node;
}

static struct node *map_node_clone(const struct node *node)
{
    struct map_node *map = heap_new(HEAP_MAPS, struct map_node);
    map->shared = ((const struct map_node *)node)->shared;
    map->shared->refs++;
    return &map->node;
}

static void map_node_rewrite(struct node *node, const struct mapbench_mapping *mapping,
                             uint64_t *counters)
{
    struct map_node *map = (struct map_node *)node;
    if (map->shared->refs == 1) {
        map->shared->fields.mapping = *mapping;
        return;
    }
    map->shared->refs--;
    map->shared = map_shared_new(mapping);
    counters[COW_COPIES]++;
}

static void map_node_free(struct node *node)
{
    struct map_node *map = (struct map_node *)node;
    if (--map->shared->refs == 0)
        heap_free(HEAP_MAPS, map->shared, sizeof *map->shared);
    heap_free(HEAP_MAPS, map, sizeof *map);
}

static const struct node_type map_node_type = {
    .mapping = map_node_mapping,
    .create = map_node_new,
    .duplicate = map_node_clone,
    .rewrite = map_node_rewrite,
    .destroy = map_node_free,
};

static void shared_inherit(void *counters, struct mapbench_space *child,
                           struct mapbench_space *parent)
{
    child->maps = tree_copy(&map_node_type, parent->maps, counters);
}

static void shared_map(void *counters, struct mapbench_space *space,
                       const struct mapbench_mapping *mapping)
{
    space->maps = tree_map(&map_node_type, space->maps, mapping, counters);
}

static const struct mapbench_mapping *
shared_next(void *counters, const struct mapbench_space *space, uint64_t address)
{
    (void)counters;
    return tree_next(&map_node_type, space->maps, address);
}

static void shared_clear(void *counters, struct mapbench_space *space)
{
    (void)counters;
    tree_release(&map_node_type, space->maps);
    space->maps = NULL;
}

const struct mapbench_storage shared_storage = {
    BUILT_IN_STORAGE("shared"), .inherit = shared_inherit, .map = shared_map,
    .next = shared_next,        .count = tree_space_count, .clear = shared_clear,
};
