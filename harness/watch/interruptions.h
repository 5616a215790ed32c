/*
 * The kernel drops a signal that a process ignores, unless that process is traced. Then the signal,
 * like a tracer's own request to stop, ends a call such as epoll_wait with EINTR, or a long write
 * half way. The program would see neither alone, so the call is made again for what is left.
 */
#pragma once

#include "watch/registers.h"

enum redo_phase {
    REDO_NONE,
    REDO_ENTERING, /* the task is set to make the call again */
    REDO_RUNNING,
    REDO_INTERRUPTED /* again, so the stop for that comes next */
};

/* One task's. All zero is none. */
struct interruption {
    bool is_requested; /* by us, and not yet reported */
    enum redo_phase phase;
    struct made_call call;
    uint64_t piece_bytes; /* that the call in progress is to move; 0 for a wait */
    double deadline;      /* of a wait; 0 if it has none that we know */
    /* The kernel does not say since when a call has waited, so the task's sleeps are sampled. */
    struct {
        uint64_t number;
        double looked_at, began_after, began_by;
    } sleep;
};

/* Asks a task that runs to stop. */
bool interruption_request(struct interruption *interruption, pid_t tid);

/*
 * At the stop for that, with a signal of 0, or at a signal's delivery. Returns what the program
 * will notice all the same, or NULL.
 */
const char *interruption_undo(struct interruption *interruption, pid_t tid, int signal_number);

/* Just before the task goes on. Returns whether it must stop at its next call's entry and exit. */
bool interruption_prepare_resume(const struct interruption *interruption, pid_t tid);

/* At each such stop. */
void interruption_follow(struct interruption *interruption, pid_t tid);

/* From time to time. A wait is made again with its whole timeout, and so has to be ended by us. */
void interruption_end_if_due(struct interruption *interruption, pid_t tid, double now);
void interruption_note_sleep(struct interruption *interruption, pid_t tid, double now);
