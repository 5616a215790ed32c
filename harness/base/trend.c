#include "base/trend.h"

#include "base/sort.h"

enum {
    FEWEST_POINTS = 4
};

void trend_add(struct trend *trend, double x, double y)
{
    struct trend_point *points = trend->points;
    if (trend->count == TREND_POINTS) {
        double spacing = 2 * (points[trend->count - 1].x - points->x) / TREND_POINTS;
        size_t kept = 1;
        for (size_t i = 1; i < trend->count; i++)
            if (points[i].x - points[kept - 1].x >= spacing)
                points[kept++] = points[i];
        trend->count = kept;
        trend->spacing = spacing;
    }
    if (!trend->count || x - points[trend->count - 1].x > trend->spacing)
        points[trend->count++] = (struct trend_point){x, y};
}

bool trend_slope(const struct trend *trend, double x, double *slope)
{
    const struct trend_point *first = trend->points, *end = first + trend->count;
    while (first < end && first->x < x)
        first++;
    if (end - first < FEWEST_POINTS)
        return false;
    double slopes[TREND_POINTS * TREND_POINTS / 2];
    size_t count = 0;
    for (const struct trend_point *a = first; a < end; a++)
        for (const struct trend_point *b = a + 1; b < end; b++)
            slopes[count++] = (b->y - a->y) / (b->x - a->x);
    *slope = sort_for_median(slopes, count);
    return true;
}
