/* How fast something grows, from readings of any number, in fixed space. */
#pragma once

#include "base/util.h"

enum {
    TREND_POINTS = 128
};

/* Plain data; all zero is empty. */
struct trend {
    size_t count;
    double spacing;
    struct trend_point {
        double x, y;
    } points[TREND_POINTS];
};

/* `x` must not fall. */
void trend_add(struct trend *trend, double x, double y);

/* The median slope between any two points from `x` on, which a spike hardly moves. False if there
 * are too few. */
bool trend_slope(const struct trend *trend, double x, double *slope);
