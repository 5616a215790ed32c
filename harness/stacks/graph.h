/* The callers or the callees of one row, merged into a tree. */
#pragma once

#include "stacks/tree_rows.h"

struct graph_branch {
    const struct frame *frame;
    uint64_t amount;
    size_t depth;    /* how many branches above it split off from their parents */
    bool splits_off; /* it has less than its parent, or has siblings */
};

struct graph_request {
    bool follows_callers;
    bool is_inclusive; /* covers the stacks that pass through the row, not only those that end there
                        */
    size_t type;
    uint64_t least; /* smaller branches are left out */
    /* Returns whether to go on below the branch. */
    bool (*visit)(const struct graph_branch *branch, void *context);
    void *context;
};

/* Visits each branch before those below it, the largest first. */
void graph_walk(const struct tree_rows *rows, const struct tree_row *row,
                const struct graph_request *request);
