/* The two ways of learning what a tree does, behind one table of functions. */
#pragma once

#include "base/registry.h"
#include "process/launch.h"
#include "watch/tracking.h"

struct watcher {
    const char *name;
    /* Adds what it needs to the way that the command is started. */
    void (*prepare)(const struct tracking *tracking, struct launch *launch);
    /* Once the root runs. The others get what this returns. */
    void *(*start)(struct tracking *tracking);
    /* What wait4 said of a task. */
    void (*note_stop)(void *state, pid_t tid, int status, const struct rusage *usage);
    void (*note_end)(void *state, pid_t tid, const struct rusage *usage);
    void (*tick)(void *state);
    /* Takes the reading that the tracking wants, as soon as one would add up. */
    void (*settle)(void *state);
    void (*kill_all)(void *state);
    void (*free)(void *state);
};

/* Stops each task, through ptrace and seccomp, before it gives memory back. */
extern const struct watcher tracer;

/* Only reads /proc, and so misses whatever is briefer than a tick. */
extern const struct watcher poller;

extern const struct registry watchers;
