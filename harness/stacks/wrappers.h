/* Functions that only allocate on behalf of their callers, and so never take the blame. */
#pragma once

#include "base/words.h"
#include "stacks/call_tree.h"

/* For one tree. */
struct wrappers {
    const struct words *more;
    bool are_of_pages;
    ARRAY(uint8_t) verdicts; /* by frame */
};

/*
 * `more` adds names and shell patterns to those for C, C++ and Rust, and is borrowed. Those of
 * pages include what touches a page on behalf of its caller, such as memset.
 */
struct wrappers wrappers_new(const struct words *more, bool are_of_pages);
void wrappers_free(struct wrappers *wrappers);

/* The first function from `leaf` outwards that is no wrapper, or `leaf` if all are. */
uint32_t wrappers_skip(struct wrappers *wrappers, const struct call_tree *tree, uint32_t leaf);
