#include "heap/milestones.h"

#include <math.h>

#define FIRST_SECONDS 0.05
#define LATER_BY 1.25

bool milestones_is_due(const struct milestones *milestones, double seconds, double load_seconds)
{
    double latest = milestones->taken ? milestones->seconds[milestones_latest(milestones)] : 0;
    return seconds >= MAX(latest * LATER_BY, FIRST_SECONDS) || latest < load_seconds;
}

size_t milestones_add(struct milestones *milestones, double seconds)
{
    size_t slot = milestones->taken++ % MILESTONES;
    milestones->seconds[slot] = seconds;
    return slot;
}

size_t milestones_latest(const struct milestones *milestones)
{
    return milestones->taken ? (milestones->taken - 1) % MILESTONES : NO_MILESTONE;
}

size_t milestones_halfway(const struct milestones *milestones, double ready_seconds,
                          double end_seconds)
{
    const double halfway = (ready_seconds + end_seconds) / 2, *seconds = milestones->seconds;
    size_t best = NO_MILESTONE;
    for (size_t slot = 0; slot < MIN(milestones->taken, MILESTONES); slot++) {
        if (seconds[slot] >= ready_seconds && seconds[slot] < end_seconds &&
            (best == NO_MILESTONE || fabs(seconds[slot] - halfway) < fabs(seconds[best] - halfway)))
            best = slot;
    }
    return best;
}
