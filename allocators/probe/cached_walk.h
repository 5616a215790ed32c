/*
 * The words that one walk up a stack has read. A walk depends on nothing else, so wherever the same
 * words lie at the same distances, the stack is the same. Checking that is far quicker than
 * walking, as no read waits for another.
 */
#pragma once

#include "allocators/probe/state.h"

enum {
    WALK_READS_MAX = 96
};

struct cached_walk {
    uint32_t stack, unloads; /* the second is modules_unloads at the time */
    uint32_t count;          /* more than WALK_READS_MAX if it cannot be followed */
    uint32_t bound;          /* the distance at which the walk was to end, or 0 */
    uint32_t reach;          /* past the furthest read */
    struct stack_read {
        uint64_t distance, word;
    } reads[WALK_READS_MAX]; /* only as many as are used */
};

static inline size_t cached_walk_size(const struct cached_walk *cached)
{
    return offsetof(struct cached_walk, reads) + cached->count * sizeof *cached->reads;
}

/* `room` is what can be read from `base` up. */
static ALWAYS_INLINE bool cached_walk_matches(const struct cached_walk *cached, const char *base,
                                              uint64_t room)
{
    if (cached->reach > room)
        return false;
    for (const struct stack_read *read = cached->reads; read < cached->reads + cached->count;
         read++)
        if (*(const uint64_t *)(base + read->distance) != read->word)
            return false;
    return true;
}
