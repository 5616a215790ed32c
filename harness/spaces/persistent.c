/* A fork takes a reference to the parent's root. An mmap copies only the path that it walks. */
#include "base/heap.h"
#include "spaces/map_tree.h"

struct lean_map {
    struct node node;
    struct mapbench_mapping mapping;
};

static const struct mapbench_mapping *lean_map_mapping(const struct node *node)
{
    return &((const struct lean_map *)node)->mapping;
}

static struct node *lean_map_new(const struct mapbench_mapping *mapping)
{
    struct lean_map *map = heap_alloc(HEAP_MAPS, sizeof *map);
    map->mapping = *mapping;
    return &map->node;
}

static struct node *lean_map_clone(const struct node *node)
{
    return memcpy(heap_alloc(HEAP_MAPS, sizeof(struct lean_map)), node, sizeof(struct lean_map));
}

static void lean_map_rewrite(struct node *node, const struct mapbench_mapping *mapping,
                             uint64_t *counters)
{
    (void)counters;
    ((struct lean_map *)node)->mapping = *mapping;
}

static void lean_map_free(struct node *node)
{
    heap_free(HEAP_MAPS, node, sizeof(struct lean_map));
}

static const struct node_type lean_map_type = {
    .mapping = lean_map_mapping,
    .create = lean_map_new,
    .duplicate = lean_map_clone,
    .rewrite = lean_map_rewrite,
    .destroy = lean_map_free,
};

static void persistent_inherit(void *counters, struct mapbench_space *child,
                               struct mapbench_space *parent)
{
    (void)counters;
    struct node *root = child->maps = parent->maps;
    if (root)
        root->refs++;
}

static void persistent_map(void *counters, struct mapbench_space *space,
                           const struct mapbench_mapping *mapping)
{
    space->maps = tree_map(&lean_map_type, space->maps, mapping, counters);
}

static const struct mapbench_mapping *
persistent_next(void *counters, const struct mapbench_space *space, uint64_t address)
{
    (void)counters;
    return tree_next(&lean_map_type, space->maps, address);
}

static void persistent_clear(void *counters, struct mapbench_space *space)
{
    (void)counters;
    tree_release(&lean_map_type, space->maps);
    space->maps = NULL;
}

const struct mapbench_storage persistent_storage = {
    BUILT_IN_STORAGE("persistent"), .inherit = persistent_inherit, .map = persistent_map,
    .next = persistent_next,        .count = tree_space_count,     .clear = persistent_clear,
};
