/* What the two replays of a sample tree must do alike. */
#pragma once

#include "report/sample_tree.h"

static inline bool reopen(struct sample_tree *samples, struct error *error)
{
    replay_close(samples->replay);
    samples->replay =
        replay_open(samples->options.trace, samples->options.strategy, REPLAY_COUNTS, error);
    if (samples->replay)
        replay_locate_stacks(samples->replay, &samples->options.symbols);
    return samples->replay;
}

static inline size_t depth_wanted(const struct sample_tree *samples, const struct sample *sample)
{
    return samples->options.max_stack ? MIN(samples->options.max_stack, sample->depth)
                                      : sample->depth;
}

static inline uint64_t own_address(const struct sample *sample)
{
    return sample->location.offset == sample->ip ? sample->ip
                                                 : sample->location.offset | OWN_OFFSET_MARK;
}

static inline struct place frame_place(const struct sample_tree *samples,
                                       const struct located_frame *frame)
{
    const struct place_naming *naming = &samples->options.naming;
    return place_of(frame->location,
                    frame->kind == ADDRESS_RETURN &&
                        (naming->has_inlines || naming->detail != DETAIL_FUNCTION));
}
