/* As perf does it: a fork copies every map. */
#include "spaces/perf_map.h"

static void copied_inherit(void *counters, struct mapbench_space *child,
                           struct mapbench_space *parent)
{
    child->maps = tree_copy(&perf_map_type, parent->maps, counters);
}

static void copied_map(void *counters, struct mapbench_space *space,
                       const struct mapbench_mapping *mapping)
{
    space->maps = tree_map(&perf_map_type, space->maps, mapping, counters);
}

static const struct mapbench_mapping *
copied_next(void *counters, const struct mapbench_space *space, uint64_t address)
{
    (void)counters;
    return tree_next(&perf_map_type, space->maps, address);
}

static void copied_clear(void *counters, struct mapbench_space *space)
{
    (void)counters;
    tree_release(&perf_map_type, space->maps);
    space->maps = NULL;
}

const struct mapbench_storage copied_storage = {
    BUILT_IN_STORAGE("copied"), .inherit = copied_inherit, .map = copied_map,
    .next = copied_next,        .count = tree_space_count, .clear = copied_clear,
};
