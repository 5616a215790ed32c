/* A map with the fields of perf 6.1's, so that the published strategies pay what perf pays. */
#pragma once

#include "spaces/map_tree.h"

struct perf_map_fields {
    struct mapbench_mapping mapping;
    /* perf's relocation and its two address translators; attribution here needs none of them. */
    uint64_t reloc;
    void (*map_ip)(void);
    void (*unmap_ip)(void);
};

/* One allocation for node and fields together, as in perf. */
extern const struct node_type perf_map_type;
