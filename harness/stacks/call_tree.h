/* Call stacks with amounts, interned in one tree. It serves samples and allocations alike. */
#pragma once

#include "base/names.h"

#define NO_NODE UINT32_MAX

/* A place in a program. The texts are ids in the tree's names; 0 is "", for unknown. */
struct frame {
    uint32_t function, module, file, line;
    uint32_t tag;        /* tells apart functions of one name in one module */
    uint32_t is_inlined; /* into the frame above it */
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
};

/* Borrows `types`. */
struct call_tree call_tree_new(const struct amount_type *types, size_t count, size_t main_type);
void call_tree_free(struct call_tree *tree);

uint32_t call_tree_add_frame(struct call_tree *tree, struct frame frame);
uint32_t call_tree_add_node(struct call_tree *tree, uint32_t parent, uint32_t frame);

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
