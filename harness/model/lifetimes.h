/* A first pass over a trace, to learn which tasks are named again after their exit, and
 * how long. */
#pragma once

#include "trace/event.h"

struct lifetimes {
    struct table exited;     /* a sparse bitmap of tids, only while scanning */
    struct table last_named; /* only of tids that are named after an exit */
    uint64_t events;
};

struct lifetimes lifetimes_new(void);
void lifetimes_free(struct lifetimes *lifetimes);

/* Takes every event, in the order in which the model will. */
void lifetimes_note(struct lifetimes *lifetimes, const struct event *event);
void lifetimes_finish(struct lifetimes *lifetimes);

/* The number, from 1, of the last event to name `tid` after an exit; or 0. */
uint64_t lifetimes_last_named(const struct lifetimes *lifetimes, int32_t tid);

enum {
    NAMED_TASKS_MAX = 3
};

/* The tids whose threads the model may consult for this event. Returns their number. */
size_t event_named_tasks(const struct event *event, int32_t tids[NAMED_TASKS_MAX]);
