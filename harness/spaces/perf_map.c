#include "spaces/perf_map.h"

#include "base/heap.h"

struct perf_map {
    struct node node;
    struct perf_map_fields fields;
};

_Static_assert(sizeof(void *) != 8 || sizeof(struct perf_map) == 96, "perf 6.1's map has 96 bytes");

static const struct mapbench_mapping *map_mapping(const struct node *node)
{
    return &((const struct perf_map *)node)->fields.mapping;
}

static struct node *map_new(const struct mapbench_mapping *mapping)
{
    struct perf_map *map = heap_new(HEAP_MAPS, struct perf_map);
    map->fields.mapping = *mapping;
    return &map->node;
}

static struct node *map_clone(const struct node *node)
{
    return memcpy(heap_alloc(HEAP_MAPS, sizeof(struct perf_map)), node, sizeof(struct perf_map));
}

static void map_rewrite(struct node *node, const struct mapbench_mapping *mapping,
                        uint64_t *counters)
{
    (void)counters;
    ((struct perf_map *)node)->fields.mapping = *mapping;
}

static void map_free(struct node *node)
{
    heap_free(HEAP_MAPS, node, sizeof(struct perf_map));
}

const struct node_type perf_map_type = {
    .mapping = map_mapping,
    .create = map_new,
    .duplicate = map_clone,
    .rewrite = map_rewrite,
    .destroy = map_free,
};
