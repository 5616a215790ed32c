/* Starts children, and makes sure that none outlives mapbench. */
#pragma once

#include "base/words.h"

#include <sys/resource.h>
#include <sys/types.h>

struct launch {
    const char *const *argv;     /* found through PATH */
    const char *const *settings; /* NAME=value, or NAME alone to unset it, up to a NULL; or NULL */
    const char *folder;          /* to run in, or NULL */
    int input, output, errors;   /* -1 is /dev/null */
    int shared_fd;               /* stays open across the exec, unless it is 0 */
    /* No address randomisation and no huge pages, where the system allows: both make RSS vary. */
    bool steady;
    /* It stays in our process group, and so may use the terminal. Others lead their own. */
    bool in_foreground;
    unsigned ptrace_options; /* if not 0, the child is seized with them before its exec */
    bool traps_paging;       /* with PTRACE_O_TRACESECCOMP, at those calls too */
    bool may_go_untraced;    /* if that is forbidden */
    bool is_guarded;         /* its descendants end too, even if we are killed */
    double patience_seconds; /* for that guard */
    int stop_signal;         /* that it must not inherit as ignored, or 0 */
};

struct child {
    pid_t pid;
    bool is_traced, has_traps;
    double started; /* just before its exec */
};

/* Returns once the child has exec'd. At most two may be unfinished at a time. */
bool launch_start(const struct launch *launch, struct child *child, struct error *error);

/*
 * Waits for any child or tracee to change state. Returns its id, 0 once `deadline` has passed on
 * clock_seconds, or -1 if none is left. `usage` may be NULL, and is zero unless a process has
 * exec'd or ended.
 */
pid_t launch_wait(double deadline, int *status, struct rusage *usage);

/* Whether it is a child or tracee that has not been reaped. */
bool launch_can_await(pid_t tid);

/* Whether it is an unfinished child from launch_start, or the guard of one. */
bool launch_has_started(pid_t pid);

/* Whether a task has no change of state for launch_wait to report. */
bool launch_is_silent(pid_t tid);

/* Gives back all but the end of a file of errors, which is all that is ever shown. Accepts -1. */
void launch_trim_errors(int errors);

/* Kills and reaps whatever is left of a child and its process group. */
void launch_finish(pid_t child);

/* Runs a child to its end. `status` is as from wait. */
bool launch_run(const struct launch *launch, int *status, struct error *error);

/* For signal handlers: gives the children a moment to clean up, then kills them. */
void launch_interrupt(void);

/* For signal handlers: stops the children and mapbench with them. That time is nobody's. */
void launch_suspend(void);

/* Fails unless `status` is success, naming the cause and quoting the end of the `errors` file. */
bool launch_check(const char *name, int status, int errors, struct error *error);

/* Runs a child that must succeed. Only its `errors` are chosen here. */
bool launch_to_success(struct launch launch, const char *name, struct error *error);

/* Runs a program that must succeed, and adds the lines that it prints. */
bool launch_for_lines(const char *const *argv, struct words *lines, struct error *error);

/* Whether PATH has such a program. */
bool launch_finds(const char *program);
