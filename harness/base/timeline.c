#include "base/timeline.h"

void timeline_add(struct timeline *timeline, uint64_t x, uint64_t value)
{
    uint64_t *values = timeline->values;
    while (x >> timeline->shift >= TIMELINE_POINTS) {
        for (unsigned i = 0; i < timeline->count; i++)
            values[i / 2] = i % 2 ? MAX(values[i / 2], values[i]) : values[i];
        timeline->count = (timeline->count + 1) / 2;
        timeline->shift++;
    }
    unsigned point = (unsigned)(x >> timeline->shift);
    for (; timeline->count <= point; timeline->count++)
        values[timeline->count] =
            timeline->count && timeline->count < point ? values[timeline->count - 1] : 0;
    values[point] = MAX(values[point], value);
}
