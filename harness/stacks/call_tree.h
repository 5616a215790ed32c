/* Call stacks with amounts, interned in one tree. It serves samples and allocations alike. */
#pragma once

#include "base/names.h"

#define NO_NODE UINT32_MAX

#define LINE_MAX_VALUE 0x1fffffffU

enum frame_kind {
    FRAME_FUNCTION,
    FRAME_INLINED,    /* into the frame above it */
    FRAME_ROOT,       /* what its stacks have in common, such as a comm; `line` is its number */
    FRAME_OF_RUNTIME, /* in a language's own code; its module is that language */
    FRAME_SAMPLED,    /* the same, in a stack whose amounts are estimated from samples */
    /* A tree with any of the rest is neither folded nor saved. */
    FRAME_ADDRESS,     /* that has no symbol */
    FRAME_OWN_ADDRESS, /* a sample's, which perf gives a row of its own but keeps out of chains */
    FRAME_RARE,        /* any of a module's addresses that are too rare to show */
};

static inline bool frame_is_of_runtime(enum frame_kind kind)
{
    return kind == FRAME_OF_RUNTIME || kind == FRAME_SAMPLED;
}

/* A place in a program. The texts are ids in the tree's names; 0 is "", for unknown. */
struct frame {
    uint32_t function, module, file;
    uint32_t line : 29; /* without a file, it only tells apart functions of one name */
    enum frame_kind kind : 3;
    uint64_t address;
};

struct call_node {
    uint32_t parent; /* an earlier node, or NO_NODE */
    uint32_t frame;
};

/* In pprof's terms, such as inuse_space in bytes. */
struct amount_type {
    const char *name, *unit;
};

struct call_tree {
    struct names names;
    struct table frames, nodes;
    const struct amount_type *types;
    size_t type_count, main_type;
    ARRAY(uint64_t) amounts; /* by node, then by type: of the stacks that end there */
    uint32_t program;        /* the name of the main module, or 0 */
};

/* Borrows `types`. */
struct call_tree call_tree_new(const struct amount_type *types, size_t count, size_t main_type);
void call_tree_free(struct call_tree *tree);

uint32_t call_tree_add_frame(struct call_tree *tree, struct frame frame);
uint32_t call_tree_add_node(struct call_tree *tree, uint32_t parent, uint32_t frame);

/* Frames, innermost first. */
struct call_path {
    const uint32_t *frames;
    uint32_t depth; /* not 0 */
    uint32_t node;  /* that it ends in */
};

/* Adds up to TABLE_BATCH paths and sets their nodes. In a large tree that is several times faster,
 * as their cache misses overlap. It touches only nodes and amounts. */
void call_tree_add_paths(struct call_tree *tree, struct call_path *paths, size_t count);

/* Frees what only adding needs. */
void call_tree_seal(struct call_tree *tree);

bool call_tree_has_inlines(const struct call_tree *tree);

/* The sum of the main amount. */
uint64_t call_tree_total(const struct call_tree *tree);

/* One for each type. They last until the next node is added. */
static inline uint64_t *call_tree_amounts(const struct call_tree *tree, uint32_t node)
{
    return tree->amounts.items + node * tree->type_count;
}

static inline uint64_t call_tree_amount(const struct call_tree *tree, uint32_t node)
{
    return call_tree_amounts(tree, node)[tree->main_type];
}

static inline const struct call_node *call_tree_node(const struct call_tree *tree, uint32_t node)
{
    return (const struct call_node *)tree->nodes.items + node;
}

static inline const struct frame *call_tree_frame(const struct call_tree *tree, uint32_t node)
{
    return (const struct frame *)tree->frames.items + call_tree_node(tree, node)->frame;
}

static inline const char *call_tree_function(const struct call_tree *tree, uint32_t node)
{
    return names_text(&tree->names, call_tree_frame(tree, node)->function);
}
