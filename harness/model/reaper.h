/*
 * Frees exited tasks. Given lifetimes, it frees each after the last event that names it, which
 * changes no attribution. Without them it remembers a window of the latest exits, and counts
 * what comes for older ones.
 */
#pragma once

#include "model/lifetimes.h"
#include "model/threads.h"

struct reaper_plan {
    const struct lifetimes *lifetimes; /* borrowed */
    size_t window;                     /* exits to remember if there are no lifetimes; not 0 */
};

struct exit_note {
    int32_t tid;
    uint32_t serial;
};

struct reaper {
    struct reaper_plan plan;
    uint64_t events;
    int32_t due[NAMED_TASKS_MAX];
    size_t due_count;

    struct exit_note *window; /* a ring */
    uint64_t exits;
    uint64_t *forgotten; /* a bit per tid */
    uint64_t forgotten_samples;
    bool named_forgotten_task; /* until some event did, all was exact */
};

void reaper_free(struct reaper *reaper);

/* Call these around each event. The event's own threads last until the next reaper_before. */
void reaper_before(struct reaper *reaper, struct threads *threads);
void reaper_after(struct reaper *reaper, struct threads *threads, const struct event *event);
