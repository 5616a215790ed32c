/* The time that a storage takes for each kind of call. */
#pragma once

#include "model/strategy.h"
#include "spaces/observed.h"

struct costs {
    double seconds[OPERATIONS]; /* the mean, less what reading the clock takes */
    uint64_t calls[OPERATIONS];
};

/* Replays the trace once, timing every call. Lookups that the model's own cache answers are none.
 */
bool costs_measure(const char *trace, const struct strategy *strategy, struct costs *costs,
                   struct error *error);
