#include "watch/interruptions.h"

#include "base/clock.h"
#include "process/proc.h"
#include "watch/redo.h"

#include <errno.h>
#include <math.h>
#include <sys/ptrace.h>

#define SLEEP_LOOK_SECONDS 0.01
#define LATENESS_SECONDS 0.1 /* a busy machine delays a timeout by as much */

enum {
    RESTART_IF_ALLOWED = 512 /* the kernel's ERESTARTSYS */
};

bool interruption_request(struct interruption *interruption, pid_t tid)
{
    interruption->is_requested = ptrace(PTRACE_INTERRUPT, tid, 0, 0) == 0;
    return interruption->is_requested;
}

/* Any other stop cancels the request, but not its effect on the call, which must be undone. */
bool interruption_prepare_resume(const struct interruption *interruption, pid_t tid)
{
    if (interruption->is_requested)
        ptrace(PTRACE_INTERRUPT, tid, 0, 0);
    return interruption->phase == REDO_ENTERING || interruption->phase == REDO_RUNNING;
}

void interruption_note_sleep(struct interruption *interruption, pid_t tid, double now)
{
    if (now < interruption->sleep.looked_at + SLEEP_LOOK_SECONDS)
        return;
    uint64_t number = proc_sleeps(tid, true);
    if (!number || number != interruption->sleep.number) {
        interruption->sleep.number = number;
        interruption->sleep.began_after = interruption->sleep.looked_at;
        interruption->sleep.began_by = clock_seconds();
    }
    interruption->sleep.looked_at = now;
}

void interruption_end_if_due(struct interruption *interruption, pid_t tid, double now)
{
    if (interruption->phase == REDO_RUNNING && interruption->deadline &&
        now >= interruption->deadline && !interruption->is_requested)
        interruption_request(interruption, tid);
}

/* Returns how much later than alone it may end. */
static double set_deadline(struct interruption *interruption, pid_t tid, double timeout)
{
    double now = clock_seconds();
    /* The stop that it is in counts as a sleep too. */
    bool was_seen =
        interruption->sleep.number && proc_sleeps(tid, false) == interruption->sleep.number + 1;
    double began_by = was_seen ? interruption->sleep.began_by : now,
           began_after = was_seen ? interruption->sleep.began_after : interruption->sleep.looked_at;
    interruption->deadline = began_by + timeout;
    return began_after ? MIN(began_by - began_after, timeout) : 0;
}

static const char *redo_wait(struct interruption *interruption, pid_t tid, bool is_same_wait)
{
    struct made_call *call = &interruption->call;
    struct timeout timeout = redo_timeout(call, tid);
    double lateness = timeout.is_hidden ? INFINITY : 0;
    if (!timeout.is_set)
        interruption->deadline = 0;
    else if (!is_same_wait)
        lateness = set_deadline(interruption, tid, timeout.seconds);
    interruption->piece_bytes = 0;
    if (interruption->deadline && clock_seconds() >= interruption->deadline) {
        call->result = timeout.result;
        registers_return(tid, call, false);
    } else if (registers_call_again(tid, call)) {
        interruption->phase = REDO_ENTERING;
    } else {
        return "a signal that it ignores ended a system call with EINTR";
    }
    return lateness > LATENESS_SECONDS ? "a signal that it ignores made a timeout end late" : NULL;
}

/* False if there is a rest, and it cannot be done. */
static bool redo_transfer(struct interruption *interruption, pid_t tid)
{
    struct made_call rest;
    interruption->deadline = 0;
    interruption->piece_bytes = redo_rest(&interruption->call, tid, &rest);
    if (!interruption->piece_bytes)
        return true;
    if (registers_call_again(tid, &rest))
        interruption->phase = REDO_ENTERING;
    return interruption->phase == REDO_ENTERING;
}

static bool is_unseen_alone(pid_t tid, int signal_number)
{
    return !signal_number || proc_ignores_signal(tid, signal_number);
}

const char *interruption_undo(struct interruption *interruption, pid_t tid, int signal_number)
{
    struct made_call *call = &interruption->call;
    enum redo_phase phase = interruption->phase;
    interruption->is_requested = false;
    if (phase == REDO_ENTERING && is_unseen_alone(tid, signal_number))
        return NULL;
    interruption->phase = REDO_NONE;
    if (phase == REDO_ENTERING) {
        registers_return(tid, call, true); /* the call is cut short after all */
        return NULL;
    }
    if (!registers_ended_call(tid, call) || (call->result <= 0 && call->result != -EINTR) ||
        !redo_is_possible(call) || !is_unseen_alone(tid, signal_number))
        return NULL;
    if (call->result == -EINTR)
        return redo_wait(interruption, tid, phase == REDO_INTERRUPTED);
    return redo_transfer(interruption, tid) ? NULL
                                            : "a signal that it ignores cut a read or write short";
}

static bool was_interrupted(int64_t result)
{
    return result == -EINTR || result == -RESTART_IF_ALLOWED;
}

void interruption_follow(struct interruption *interruption, pid_t tid)
{
    struct made_call piece, *call = &interruption->call;
    if (interruption->phase == REDO_ENTERING) {
        interruption->phase = REDO_RUNNING;
        return;
    }
    if (interruption->phase != REDO_RUNNING || !registers_ended_call(tid, &piece))
        return;
    bool is_wait = !interruption->piece_bytes;
    interruption->phase = is_wait && piece.result == -EINTR ? REDO_INTERRUPTED : REDO_NONE;
    /* Another thread may take the signal that woke this one, and then no stop would follow. */
    interruption->is_requested |=
        was_interrupted(piece.result) ||
        (!is_wait && piece.result > 0 && piece.result < (int64_t)interruption->piece_bytes);
    if (is_wait)
        return;
    /*
     * An error after some bytes have moved is not reported, as in the kernel. It may come with a
     * signal, such as SIGPIPE, at which the call must not be tried yet again.
     */
    if (piece.result <= 0 && !was_interrupted(piece.result)) {
        registers_return_for_good(tid, call);
        return;
    }
    call->result += MAX(piece.result, 0);
    registers_return(tid, call, false);
    if (piece.result == (int64_t)interruption->piece_bytes)
        redo_transfer(interruption, tid);
}
