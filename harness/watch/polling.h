/* Follows a tree through /proc alone, which misses whatever is briefer than the interval. */
#pragma once

#include "watch/tracer.h"

/* Makes the tree these processes and their descendants, but for `left_out` and its own. */
void poll_tree(struct tracer *tracer, struct pids *tops, pid_t left_out);
