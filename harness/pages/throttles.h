/*
 * Keeps traced tasks from faulting faster than their faults are read. Each has an allowance, after
 * which the kernel itself sends it a SIGSTOP that only its tracer sees. The allowances together fit
 * a ring, so none overflows however late the tracer runs.
 */
#pragma once

#include "base/error.h"
#include "base/table.h"

#include <sys/types.h>

struct throttles {
    struct table tasks;
    uint64_t room;    /* in faults */
    uint64_t granted; /* of that */
};

struct throttles throttles_new(uint64_t room);
void throttles_free(struct throttles *throttles);

/* The task must be stopped. */
bool throttles_add(struct throttles *throttles, pid_t tid, struct error *error);
void throttles_remove(struct throttles *throttles, pid_t tid);

/* Whether the task, which is stopped at a SIGSTOP, has used up its allowance. It gets a new one. */
bool throttles_renew(struct throttles *throttles, pid_t tid);

/* Takes back from tasks that have not used theirs since the last call. */
void throttles_reclaim(struct throttles *throttles);
