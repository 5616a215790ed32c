#include "base/trend.h"

static uint64_t span_of(const struct trend *trend, struct trend_point point)
{
    return (uint64_t)(point.seconds * 1000) >> trend->shift;
}

static void keep_lowest(struct trend *trend, struct trend_point point)
{
    size_t count = trend->count;
    if (!count || span_of(trend, trend->points[count - 1]) != span_of(trend, point))
        trend->points[trend->count++] = point;
    else if (point.bytes < trend->points[count - 1].bytes)
        trend->points[count - 1] = point;
}

void trend_add(struct trend *trend, double seconds, double bytes)
{
    while (trend->count == TREND_POINTS) {
        trend->shift++;
        trend->count = 0;
        for (size_t i = 0; i < TREND_POINTS; i++)
            keep_lowest(trend, trend->points[i]);
    }
    keep_lowest(trend, (struct trend_point){seconds, bytes});
}
