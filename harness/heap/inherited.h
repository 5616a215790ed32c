/*
 * A block stays in the tree's heap after its process has freed it or ended, for as long as a forked
 * child has it. The kernel knows only pages, so such bytes are counted here. Who forked whom is the
 * tree's to say. They are counted with the youngest child, and pass to older ones as that ends.
 */
#pragma once

#include "base/array.h"
#include "process/tree.h"

struct freed_blocks {
    uint64_t birth; /* only children with a higher serial have them */
    uint64_t bytes;
};

/* The heap that one child got at its fork. */
struct inherited_heap {
    uint64_t serial;
    uint64_t bytes;
    uint64_t passed_bytes;            /* to older siblings, because it has freed as much */
    ARRAY(struct freed_blocks) freed; /* by its parent, and counted with this child */
};

struct inherited {
    struct table heaps;
};

struct inherited inherited_new(void);
void inherited_free(struct inherited *inherited);

void inherited_add(struct inherited *inherited, const struct member *child, uint64_t bytes);

/* NULL if it has inherited nothing, or is NULL itself. It lasts until one is added or ends. */
struct inherited_heap *inherited_find(const struct inherited *inherited,
                                      const struct member *member);

/* The youngest living child's, or NULL. */
struct inherited_heap *inherited_youngest(const struct inherited *inherited,
                                          const struct tree *tree, const struct member *parent);

/* The next three return the bytes that no process has any more. */

uint64_t inherited_parent_freed(struct inherited *inherited, const struct tree *tree,
                                const struct member *parent, struct freed_blocks freed);

/* The child has only `left_bytes` of what it inherited. */
uint64_t inherited_child_freed(struct inherited *inherited, const struct tree *tree,
                               const struct member *child, uint64_t left_bytes);

/* Its program has ended, with `own_bytes` of its own still allocated. */
uint64_t inherited_end(struct inherited *inherited, const struct tree *tree,
                       const struct member *member, uint64_t own_bytes);
