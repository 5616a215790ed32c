/* The rows of holders that a result keeps: one for each kind and line, with who called it. */
#pragma once

#include "results/result.h"
#include "stacks/call_tree.h"

/* `tree` is a named profile from census_write. The rows add up to its total. */
void holder_rows_list(struct result *result, struct holder_rows *rows, const struct call_tree *tree,
                      const struct words *wrappers);

/* Leaves only gains in a tree of changes, as profile.proto and flame graphs need. */
void holder_tree_drop_losses(struct call_tree *tree);
