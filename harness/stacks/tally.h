/* Counts stacks into a call tree on a second thread, while the first goes on adding frames. */
#pragma once

#include "base/background.h"
#include "stacks/call_tree.h"

struct stack_batch {
    struct call_tree *tree;
    ARRAY(uint32_t) frames;
    ARRAY(struct counted_stack {
        uint64_t period;
        uint32_t depth;
    }) stacks;
};

/* All zero but `tree` is ready. It must not move. */
struct stack_tally {
    struct call_tree *tree;
    struct stack_batch batches[2];
    size_t filling;
    struct background helper;
};

/* A stack's frames are written to the room reserved, innermost first, and then it is counted: it
 * adds 1 to the first amount, and `period` to any second. */
uint32_t *stack_tally_reserve(struct stack_tally *tally, size_t depth);
void stack_tally_count(struct stack_tally *tally, size_t depth, uint64_t period);

/* Until this, the tree's nodes and amounts are the other thread's. The tally can be used again. */
void stack_tally_finish(struct stack_tally *tally);
