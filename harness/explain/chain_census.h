/*
 * Counts the call graphs that perf report would build: one radix tree of frames for each row. They
 * are built one at a time and only point into the stacks, so the cost grows with the stacks' total
 * depth, where perf's grows with its square.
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

/* Takes the tree of a sample tree that keeps addresses and goes by comm. */
void chain_census_take(const struct call_tree *tree, bool has_inlines,
                       struct chain_counts counts[VIEWS]);
