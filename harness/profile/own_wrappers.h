/*
 * Finds a program's own wrappers, whatever they are called. The mark of one is that its callers
 * choose the size: a function that holds memory for itself asks for much the same from anywhere.
 */
#pragma once

#include "base/words.h"
#include "stacks/call_tree.h"

/* `tree` has every amount of a heap profile. Adds the names that `known` does not cover yet. */
void own_wrappers_find(const struct call_tree *tree, struct words *known);
