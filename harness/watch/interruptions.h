/*
 * The kernel drops a signal that a process ignores, unless that process is traced. Then the signal
 * ends a call such as epoll_wait with EINTR, which the program would never see alone.
 */
#pragma once

#include "base/util.h"

#include <sys/types.h>

/* One task's call that was started again. All zero is none. */
struct restarted_call {
    unsigned stops_left; /* at its entry and its exit */
    double deadline;     /* 0 if it has no timeout that we know */
    uint64_t timeout;    /* as the program gave it */
    bool was_interrupted;
};

/* At a signal's delivery. Afterwards `stops_left` says whether to resume with PTRACE_SYSCALL. */
void interruption_undo(struct restarted_call *call, pid_t tid, int signal_number);

/* At each of those stops. */
void interruption_follow(struct restarted_call *call, pid_t tid);
