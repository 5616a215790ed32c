/*
 * The rows of an inclusive report: under each root of a call tree, all the nodes of one frame. A
 * stack counts once for a row, however often it passes through it.
 */
#pragma once

#include "stacks/call_tree.h"

enum row_grain {
    ROWS_BY_ROOT,
    ROWS_BY_MODULE,
    ROWS_BY_FRAME
};

struct tree_row {
    uint64_t rank; /* the caller's, to sort by; at first, the inclusive amount of the last type */
    uint32_t root, first_node;
    uint32_t own, inclusive; /* of the first type, which must fit */
};

struct tree_rows {
    struct call_tree *tree;
    struct tree_link {
        uint32_t first_child, next_sibling, next_in_row;
    } * links;
    ARRAY(struct tree_row) rows;
    bool has_inlines;
};

/* From here on, each of the tree's amounts includes those below it. */
struct tree_rows tree_rows_new(struct call_tree *tree, enum row_grain grain);
void tree_rows_free(struct tree_rows *rows);

#define NESTED_NODE (1U << 31) /* in `next_in_row` */

/* NO_NODE after the last. */
static inline uint32_t tree_rows_next(const struct tree_rows *rows, uint32_t node)
{
    uint32_t next = rows->links[node].next_in_row & ~NESTED_NODE;
    return next ? next : NO_NODE; /* node 0 is a root, and so in no row */
}

/* Whether a node of the same row lies above it. */
static inline bool tree_rows_is_nested(const struct tree_rows *rows, uint32_t node)
{
    return rows->links[node].next_in_row & NESTED_NODE;
}

/* Of the stacks that end in the node, or in any node of the row. As in perf, what ends in an inline
 * frame is the own of the real function around it. */
uint64_t tree_rows_own(const struct tree_rows *rows, uint32_t node, size_t type);
uint64_t tree_row_own(const struct tree_rows *rows, const struct tree_row *row, size_t type);

uint64_t tree_row_inclusive(const struct tree_rows *rows, const struct tree_row *row, size_t type);
