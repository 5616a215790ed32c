/* Short, seeded, random sequences of events, small enough for a naive model to follow. */
#pragma once

#include "trace/event.h"
#include "trace/format.h"

enum {
    HISTORY_EVENTS = 600,
    HISTORY_TIDS = 20,
    HISTORY_PAGES = 256
};

#define HISTORY_START 0x7e0000000000U
#define HISTORY_FIRST_TID FIRST_SYNTHETIC_PID

/* Its texts are static. */
struct history {
    uint64_t page_bytes;
    size_t count;
    struct event events[HISTORY_EVENTS];
};

/* Low seeds give short histories of few tasks. */
void history_make(struct history *history, uint64_t seed);

struct event_text {
    char text[160];
};

struct event_text history_describe(const struct event *event);
