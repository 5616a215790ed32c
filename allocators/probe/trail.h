/*
 * The words that one walk up a stack has read. A walk depends on nothing else, so wherever the same
 * words lie at the same distances, the stack is the same. Checking that is far quicker than
 * walking, as no read waits for another.
 */
#pragma once

#include "allocators/probe/state.h"

enum {
    TRAIL_MARKS = 96
};

struct trail {
    uint32_t stack, closings; /* the second is modules_closings at the time */
    uint32_t count;           /* more than TRAIL_MARKS if it cannot be followed */
    uint32_t bound;           /* the distance at which the walk was to end, or 0 */
    uint32_t reach;           /* past the furthest mark */
    struct mark {
        uint64_t distance, word;
    } marks[TRAIL_MARKS]; /* only as many as are used */
};

static inline size_t trail_size(const struct trail *trail)
{
    return offsetof(struct trail, marks) + trail->count * sizeof *trail->marks;
}

/* `room` is what can be read from `base` up. */
static ALWAYS_INLINE bool trail_holds(const struct trail *trail, const char *base, uint64_t room)
{
    if (trail->reach > room)
        return false;
    for (const struct mark *mark = trail->marks; mark < trail->marks + trail->count; mark++)
        if (*(const uint64_t *)(base + mark->distance) != mark->word)
            return false;
    return true;
}
