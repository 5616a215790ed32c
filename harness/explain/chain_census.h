/*
 * Counts the call graphs that perf report would build: one radix tree of frames for each row. They
 * are derived one at a time from our single tree, so the count needs little more memory than it.
 */
#pragma once

#include "report/sample_tree.h"

/* How perf report is asked to treat call chains. */
enum view {
    VIEW_DEFAULT,
    VIEW_NO_CHILDREN,
    VIEW_NO_GRAPH,
    VIEW_FLAT,
    VIEW_SHALLOW,
    VIEWS
};

struct view_rules {
    const char *flags, *gives_up;
    bool has_caller_rows, has_graphs;
    uint32_t max_stack; /* with caller rows, perf keeps the outermost frames */
};

extern const struct view_rules view_rules[VIEWS];

struct chain_counts {
    uint64_t rows, unresolved_rows;
    uint64_t nodes, frames; /* a node is a run of frames without a branch */
};

/* The tree must keep addresses and go by comm. It is used up. */
void chain_census_take(struct sample_tree *samples, struct chain_counts counts[VIEWS]);
