/* A fork takes a reference to the parent's root. An mmap copies only the path that it walks. */
#include "base/heap.h"
#include "spaces/tree.h"

struct lean_map {
    struct node node;
    struct mapping mapping;
};

static const struct mapping *lean_map_mapping(const struct node *node)
{
    return &((const struct lean_map *)node)->mapping;
}

static struct node *lean_map_new(const struct mapping *mapping)
{
    struct lean_map *map = heap_alloc(HEAP_MAPS, sizeof *map);
    map->mapping = *mapping;
    return &map->node;
}

static struct node *lean_map_clone(const struct node *node)
{
    return memcpy(heap_alloc(HEAP_MAPS, sizeof(struct lean_map)), node, sizeof(struct lean_map));
}

static void lean_map_rewrite(struct node *node, const struct mapping *mapping,
                             struct space_stats *stats)
{
    (void)stats;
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

static void persistent_inherit(struct space *child, struct space *parent, struct space_stats *stats)
{
    (void)stats;
    struct node *root = child->maps = parent->maps;
    if (root)
        root->refs++;
}

static void persistent_map(struct space *space, const struct mapping *mapping,
                           struct space_stats *stats)
{
    space->maps = tree_map(&lean_map_type, space->maps, mapping, stats);
}

static const struct mapping *persistent_next(const struct space *space, uint64_t address)
{
    return tree_next(&lean_map_type, space->maps, address);
}

static bool persistent_clear(struct space *space)
{
    tree_release(&lean_map_type, space->maps);
    space->maps = NULL;
    return false;
}

const struct storage persistent_storage = {
    .inherit = persistent_inherit,
    .map = persistent_map,
    .next = persistent_next,
    .count = tree_space_count,
    .clear = persistent_clear,
};
