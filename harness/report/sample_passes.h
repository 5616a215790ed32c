/* What the two replays of a sample tree must do alike. */
#pragma once

#include "report/sample_tree.h"

#define OWN_ROW ((uint64_t)1 << 62)

static inline bool reopen(struct sample_tree *samples, struct error *error)
{
    replay_close(samples->replay);
    samples->replay =
        replay_open(samples->options.trace, samples->options.strategy, REPLAY_COUNTS, error);
    return samples->replay;
}

static inline size_t frames_wanted(const struct sample_tree *samples)
{
    return samples->options.max_stack ? samples->options.max_stack : SIZE_MAX;
}

/* Like perf, it drops a corrupt chain whole. */
static inline struct frames frames_in(const struct batch *batch)
{
    const struct event *event = batch->event;
    struct frames frames = event->kind == EVENT_DEFERRED_CALLCHAIN && batch->thread
                               ? (struct frames){event->deferred.callchain, .mode = CPUMODE_USER}
                               : batch_frames(batch);
    return frames_are_corrupt(frames) ? (struct frames){0} : frames;
}

/* perf goes by the file offset for a sample itself, but by the address for its frames. */
static inline uint64_t own_address(const struct sample *sample)
{
    return sample->location.offset == sample->ip ? sample->ip : sample->location.offset | OWN_ROW;
}
