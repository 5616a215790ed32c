/* Starts children, one at a time, and makes sure that none outlives mapbench. */
#pragma once

#include "base/error.h"

#include <sys/resource.h>
#include <sys/types.h>

enum {
    SETTINGS_MAX = 8
};

struct launch {
    const char *const *argv;            /* found through PATH */
    const char *settings[SETTINGS_MAX]; /* NAME=value, or NAME alone to unset it; NULL is skipped */
    int input, output, errors;          /* -1 is /dev/null */
    int shared_fd;                      /* stays open across the exec, unless it is 0 */
    /* No address randomisation and no huge pages, where the system allows: both make RSS vary. */
    bool steady;
    unsigned ptrace_options; /* if not 0, the child is seized with them before its exec */
};

/* Returns once the child has exec'd, or -1. `started` may be NULL; it gets the time just before. */
pid_t launch_start(const struct launch *launch, double *started, struct error *error);

/*
 * Waits for any child or tracee to change state. Returns its id, 0 once `deadline` has passed on
 * clock_seconds, or -1 if none is left. `usage` may be NULL.
 */
pid_t launch_wait(double deadline, int *status, struct rusage *usage);

/* Kills and reaps the latest child and its process group. */
void launch_finish(void);

/* Runs a child to its end. `status` is as from wait. */
bool launch_run(const struct launch *launch, int *status, struct error *error);

/* For signal handlers: gives the child a moment to clean up, then kills it. */
void launch_interrupt(void);

/* Fails unless `status` is success, naming the cause and quoting the end of the `errors` file. */
bool launch_check(const char *name, int status, int errors, struct error *error);

/* The first line that a program prints, or "" if it fails. */
void launch_first_line(const char *const *argv, char *line, size_t size);
