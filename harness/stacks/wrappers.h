/* Functions that only allocate on behalf of their callers, and so never take the blame. */
#pragma once

#include "base/words.h"
#include "stacks/call_tree.h"

/*
 * The first node from `leaf` outwards that is no wrapper, or `leaf` if all are. `more` adds shell
 * patterns to those for C, C++ and Rust.
 */
uint32_t wrappers_skip(const struct call_tree *tree, uint32_t leaf, const struct words *more);

/* Adds what touches pages on behalf of its caller, such as memset. */
void wrappers_add_those_of_pages(struct words *wrappers);
