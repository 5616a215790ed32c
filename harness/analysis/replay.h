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
    const struct plain_layout *plain;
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
 * For a caller that only counts samples, and can start over. Unless the trace is a pipe, it lets
 * samples overtake each other and skips the scan: most traces give each tid one pid, and name no
 * task long after its exit. Once replay_lost_hope, discard all that came of it and use replay_open.
 */
bool replay_open_hopefully(struct replay *replay, const char *path, const struct strategy *strategy,
                           struct error *error);

static inline bool replay_lost_hope(const struct replay *replay)
{
    const struct machine *machine = &replay->machine;
    return replay->is_hopeful && (machine->reaper.was_surprised || machine->threads.saw_other_pid);
}

void replay_close(struct replay *replay);

static inline bool replay_at_sample(const struct replay *replay)
{
    return replay->event.kind == EVENT_SAMPLE && replay->thread;
}

/* The slow paths of replay_next and replay_next_hit. */
enum step replay_next_from_reader(struct replay *replay, struct error *error);
bool replay_next_reading(struct replay *replay, struct hit *hit);

/* Steps to the next sample of a burst, if there is one. */
static ALWAYS_INLINE bool replay_next_in_burst(struct replay *replay)
{
    struct event *event = &replay->event;
    if (!event->burst.left)
        return false;
    const unsigned char *record = event->burst.at;
    event->burst.at += replay->plain->size;
    event->burst.left -= replay->plain->size;
    /* One more sample of a task changes nothing in the model, unless that counts them. */
    if (!plain_decode_over(replay->plain, record, event) || replay->machine.reaper.was_surprised)
        replay->thread = machine_apply(&replay->machine, event);
    replay->hit_is_due = replay->thread;
    return true;
}

static inline enum step replay_next(struct replay *replay, struct error *error)
{
    return replay_next_in_burst(replay) ? STEP_ITEM : replay_next_from_reader(replay, error);
}

/*
 * Call until false after each step. A sample is usually one hit. If it carries counter readings,
 * it is one for each counter that has advanced. Other events are none.
 */
static inline bool replay_next_hit(struct replay *replay, struct hit *hit)
{
    if (!replay->hit_is_due)
        return false;
    const struct sample_event *sample = &replay->event.sample;
    *hit = (struct hit){sample->attr, sample->period};
    bool found = !sample->readings.left || replay_next_reading(replay, hit);
    replay->hit_is_due = sample->readings.left;
    return found;
}

/* Where the current sample's instruction pointer lies. */
static inline struct location replay_locate(const struct replay *replay)
{
    return machine_locate(&replay->machine, replay->thread, replay->event.mode,
                          replay->event.sample.ip);
}
