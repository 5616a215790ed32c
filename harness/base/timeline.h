/* A curve of any length in fixed space: neighbouring points merge, keeping the higher. */
#pragma once

#include "base/util.h"

enum {
    TIMELINE_POINTS = 128
};

/* Plain data. All zero is empty. */
struct timeline {
    unsigned shift; /* a point spans 2^shift units of x */
    unsigned count;
    uint64_t values[TIMELINE_POINTS];
};

/* `x` must not fall. Points that were skipped repeat the one before. */
void timeline_add(struct timeline *timeline, uint64_t x, uint64_t value);
