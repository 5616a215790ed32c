/*
 * The ordered set of disjoint mappings under every storage: a weight-balanced tree built on split
 * and join. Nodes are counted references, and one with several is copied before it changes. So
 * trees may share subtrees, and trees that never do pay only for the test.
 */
#pragma once

#include "spaces/space.h"

struct node {
    struct node *left, *right;
    uint32_t refs;
    uint32_t count; /* of this subtree */
};

/* How a storage wraps a node around a mapping. The tree fills in `struct node` itself. */
struct node_type {
    const struct mapbench_mapping *(*mapping)(const struct node *node);
    struct node *(*create)(const struct mapbench_mapping *mapping);
    struct node *(*duplicate)(const struct node *node);
    void (*rewrite)(struct node *node, const struct mapbench_mapping *mapping, uint64_t *counters);
    void (*destroy)(struct node *node);
};

/* Takes `root` and returns the new one, in O(log n) plus the nodes that it frees. */
struct node *tree_map(const struct node_type *type, struct node *root,
                      const struct mapbench_mapping *mapping, uint64_t *counters);

/* Duplicates every node. */
struct node *tree_copy(const struct node_type *type, const struct node *root, uint64_t *counters);

void tree_release(const struct node_type *type, struct node *root);

static inline size_t tree_count(const struct node *root)
{
    return root ? root->count : 0;
}

/* Inline, so that a storage's own accessor is called directly on the path of every sample. */
static inline const struct mapbench_mapping *tree_next(const struct node_type *type,
                                                       const struct node *node, uint64_t address)
{
    const struct mapbench_mapping *lowest = NULL;
    while (node) {
        const struct mapbench_mapping *mapping = type->mapping(node);
        if (mapping->end <= address) {
            node = node->right;
            continue;
        }
        lowest = mapping;
        node = mapping->start <= address ? NULL : node->left;
    }
    return lowest;
}

/* `count` for a storage whose space points straight at the root. */
size_t tree_space_count(void *instance, const struct mapbench_space *space);
