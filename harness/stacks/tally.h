/* Counts stacks into a call tree on a second thread, while the first goes on adding frames. */
#pragma once

#include "base/relay.h"
#include "stacks/call_tree.h"

/* Until the relay's finish, the tree's nodes and amounts are the other thread's. */
struct relay stack_tally_new(struct call_tree *tree);

/* Room for a stack's frames, innermost first, to be filled before the next call. The stack adds 1
 * to the amount of that type, and `period` to any next one. */
uint32_t *stack_tally_add(struct relay *tally, size_t depth, uint32_t type, uint64_t period);
