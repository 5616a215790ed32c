/* Checks a strategy against a model that is too simple to be wrong. */
#pragma once

#include "bench/history.h"
#include "model/strategy.h"

struct verdict {
    char fault[400]; /* "" if there is none */
    uint64_t located_samples;
};

/* With a `window`, a strategy that reclaims tasks is checked as on a pipe: until it has forgotten
 * one that is named again. Else it is given their lifetimes. */
struct verdict naive_check(const struct history *history, const struct strategy *strategy,
                           size_t window);
