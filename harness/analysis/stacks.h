/* Counts whole call stacks, for flame graphs. */
#pragma once

#include "analysis/comm_log.h"
#include "analysis/filter.h"
#include "analysis/symbolizer.h"

struct stacks;

struct stacks *stacks_new(const struct replay *replay, const struct filter *filter);
void stacks_free(struct stacks *stacks);

/* Takes every batch. A sample without a callchain is a stack of one frame. */
void stacks_add(struct stacks *stacks, const struct batch *batch);

/* Samples of this event so far. */
uint64_t stacks_samples(const struct stacks *stacks, uint32_t attr);

/* `frames` starts with the comm and ends with the innermost function. */
typedef void stack_visitor(const char *const *frames, size_t depth, uint64_t samples);

/* Ends the counting, and visits each distinct stack of one event. */
void stacks_finish(struct stacks *stacks, struct symbolizer *symbolizer, uint32_t attr,
                   stack_visitor *visit);
