/*
 * Keeps traced tasks from faulting faster than their faults are read. Each has an allowance, after
 * which the kernel itself sends it a signal that only its tracer sees. The allowances together fit
 * a ring, so none overflows however late the tracer runs.
 */
#pragma once

#include "base/table.h"

#include <sys/types.h>

/*
 * glibc and musl keep this one for themselves, so a program can neither block it nor wait for it.
 * SIGSTOP would make the kernel discard a SIGCONT that is pending.
 */
#define THROTTLE_SIGNAL 33

/* Has a counter of the task's faults send it that signal. */
void throttle_signal_on_overflow(int fd, pid_t tid);

struct throttles {
    struct table tasks;
    uint64_t room;    /* in faults */
    uint64_t granted; /* of that */
};

struct throttles throttles_new(uint64_t room);
void throttles_free(struct throttles *throttles);

/* The task must be stopped. If descriptors run short it gets none, and may lose faults. */
void throttles_add(struct throttles *throttles, pid_t tid);
void throttles_remove(struct throttles *throttles, pid_t tid);

/* Whether the task, which is stopped at THROTTLE_SIGNAL, has used up its allowance. It gets a new
 * one. */
bool throttles_renew(struct throttles *throttles, pid_t tid);

/* Takes back from tasks that have not used theirs since the last call. */
void throttles_reclaim(struct throttles *throttles);
