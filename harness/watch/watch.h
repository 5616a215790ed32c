/* Runs a command to its end, and follows all its descendants. None of them outlives mapbench. */
#pragma once

#include "watch/serving.h"
#include "watch/watcher.h"

struct watch_plan {
    double timeout_seconds; /* 0 for none */
    struct serving_plan serving;
    /* NULL for the tracer, or the poller where ptrace is forbidden. */
    const struct watcher *watcher;
    bool reads_footprint;
    added_reader *read_added; /* for the gauge */
    int own_fd;               /* a RAM file of ours that the command maps, unless it is 0 */
};

/*
 * The command's own failure shows only in `status`. One that turns out not to work under the tracer
 * is stopped, and fails with a `tracer_obstacle`. Free what was watched even after a failure.
 */
bool watch_command(struct launch launch, const struct watch_plan *plan,
                   const struct observers *observers, struct watched *watched, struct error *error);
