/* As perf does it: a fork copies every map. */
#include "spaces/perf_map.h"

static void copied_inherit(struct space *child, struct space *parent, struct space_stats *stats)
{
    child->maps = tree_copy(&perf_map_type, parent->maps, stats);
}

static void copied_map(struct space *space, const struct mapping *mapping,
                       struct space_stats *stats)
{
    space->maps = tree_map(&perf_map_type, space->maps, mapping, stats);
}

static const struct mapping *copied_next(const struct space *space, uint64_t address)
{
    return tree_next(&perf_map_type, space->maps, address);
}

static bool copied_clear(struct space *space)
{
    tree_release(&perf_map_type, space->maps);
    space->maps = NULL;
    return false;
}

const struct storage copied_storage = {
    .inherit = copied_inherit,
    .map = copied_map,
    .next = copied_next,
    .count = tree_space_count,
    .clear = copied_clear,
};
