/*
 * When to look at a server on its way. Its growth counts from halfway, but nobody knows beforehand
 * when that is. So the looks come ever further apart, and the latest few are kept, each in a slot.
 */
#pragma once

#include "base/util.h"

enum {
    MILESTONES = 6, /* they reach back past half of any time */
    NO_MILESTONE = MILESTONES
};

/* All zero is none yet. Times are since the start. */
struct milestones {
    double seconds[MILESTONES];
    size_t taken;
};

/* One is also due as a load begins. `load_seconds` is 0 until then. */
bool milestones_is_due(const struct milestones *milestones, double seconds, double load_seconds);

/* These return a slot. The last two may find none. */
size_t milestones_add(struct milestones *milestones, double seconds);
size_t milestones_latest(const struct milestones *milestones);

/* The nearest to halfway between the two, and never one from start-up or from the very end. */
size_t milestones_halfway(const struct milestones *milestones, double ready_seconds,
                          double end_seconds);
