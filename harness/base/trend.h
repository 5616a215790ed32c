/* The lowest readings of a curve of any length, in fixed space. */
#pragma once

#include "base/util.h"

enum {
    TREND_POINTS = 512
};

struct trend_point {
    double seconds, bytes;
};

/* Plain data; all zero is empty. Each point is the lowest of its span, and the spans are equal. */
struct trend {
    size_t count;
    unsigned shift; /* a span is 2^shift milliseconds */
    struct trend_point points[TREND_POINTS];
};

/* `seconds` must not fall. */
void trend_add(struct trend *trend, double seconds, double bytes);
