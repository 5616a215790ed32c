/*
 * Frees exited tasks. Given lifetimes, it frees each after the last event that names it, which
 * changes no attribution. Without them, as on a pipe, it remembers the latest REAPER_WINDOW exits
 * and counts the samples that come for older ones.
 */
#pragma once

#include "model/lifetimes.h"
#include "model/threads.h"

enum {
    REAPER_WINDOW = 1024
};

struct exit_note {
    int32_t tid;
    uint32_t serial;
};

struct reaper {
    const struct lifetimes *lifetimes;
    uint64_t events;
    int32_t due[NAMED_TASKS_MAX];
    size_t due_count;

    struct exit_note *window; /* a ring */
    uint64_t exits;
    uint64_t *forgotten; /* a bit per tid */
    uint64_t forgotten_samples;
};

void reaper_free(struct reaper *reaper);

/* Call these around each event. The event's own threads last until the next reaper_before. */
void reaper_before(struct reaper *reaper, struct threads *threads);
void reaper_after(struct reaper *reaper, struct threads *threads, const struct event *event);
