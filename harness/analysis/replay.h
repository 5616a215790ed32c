/* Feeds a trace to a machine, one event at a time. */
#pragma once

#include "model/machine.h"
#include "trace/reader.h"

/* Points into itself, so it must not move. All zero is closed. */
struct replay {
    struct reader *reader;
    struct machine machine;
    struct lifetimes lifetimes;
    struct table counter_values;
    bool is_hopeful;

    /* Both last until the next step. See machine_apply for the thread. */
    struct event event;
    struct thread *thread;
    bool hit_is_due;
};

/* One line of perf script. */
struct hit {
    uint32_t attr;
    uint64_t period;
};

/* Scans the trace first if the strategy reclaims tasks and the trace can be read twice. */
bool replay_open(struct replay *replay, const char *path, const struct strategy *strategy,
                 struct error *error);

/*
 * Skips the scan, for a caller that can start over: most traces name no task long after its exit.
 * Once replay_lost_hope, discard all that came of this replay and use replay_open.
 */
bool replay_open_hopefully(struct replay *replay, const char *path, const struct strategy *strategy,
                           struct error *error);

static inline bool replay_lost_hope(const struct replay *replay)
{
    return replay->is_hopeful && replay->machine.reaper.was_surprised;
}

void replay_close(struct replay *replay);

enum step replay_next(struct replay *replay, struct error *error);

/*
 * Call until false after each step. A sample is usually one hit. If it carries counter readings,
 * it is one for each counter that has advanced. Other events are none.
 */
bool replay_next_hit(struct replay *replay, struct hit *hit);

static inline bool replay_at_sample(const struct replay *replay)
{
    return replay->event.kind == EVENT_SAMPLE && replay->thread;
}

/* Where the current sample's instruction pointer lies. */
static inline struct location replay_locate(const struct replay *replay)
{
    return machine_locate(&replay->machine, replay->thread, replay->event.mode,
                          replay->event.sample.ip);
}
