#include "watch/interruptions.h"

#ifdef __x86_64__

#include "base/clock.h"
#include "process/proc.h"

#include <errno.h>
#include <math.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/user.h>

enum {
    RESTART_UNLESS_HANDLED = 514, /* the kernel's ERESTARTNOHAND */
    USER_CODE_64_BITS = 0x33
};

/* How long it had waited before the first interruption is not known, but later ones add nothing. */
static void shorten_timeout(struct restarted_call *call, struct user_regs_struct *registers)
{
    bool has_timeout =
        (registers->orig_rax == SYS_epoll_wait || registers->orig_rax == SYS_epoll_pwait) &&
        (int)registers->r10 > 0;
    if (!call->was_interrupted || !has_timeout)
        call->deadline = has_timeout ? clock_seconds() + (int)registers->r10 / 1e3 : 0;
    call->timeout = registers->r10;
    if (has_timeout)
        registers->r10 = (uint64_t)ceil(MAX(call->deadline - clock_seconds(), 0) * 1e3);
}

void interruption_undo(struct restarted_call *call, pid_t tid, int signal_number)
{
    struct user_regs_struct registers;
    if (ptrace(PTRACE_GETREGS, tid, 0, &registers) != 0 || registers.cs != USER_CODE_64_BITS ||
        (int64_t)registers.orig_rax < 0)
        return;
    if (!proc_ignores_signal(tid, signal_number)) {
        /* The call ends after all, so the program gets its own timeout back. */
        if (call->stops_left && call->deadline) {
            registers.r10 = call->timeout;
            ptrace(PTRACE_SETREGS, tid, 0, &registers);
        }
        *call = (struct restarted_call){0};
    } else if ((int64_t)registers.rax == -EINTR) {
        registers.rax = (uint64_t)-RESTART_UNLESS_HANDLED;
        shorten_timeout(call, &registers);
        call->stops_left = ptrace(PTRACE_SETREGS, tid, 0, &registers) == 0 ? 2 : 0;
    }
}

void interruption_follow(struct restarted_call *call, pid_t tid)
{
    struct user_regs_struct registers;
    if (--call->stops_left || ptrace(PTRACE_GETREGS, tid, 0, &registers) != 0)
        return;
    call->was_interrupted = (int64_t)registers.rax == -EINTR;
    registers.r10 = call->timeout;
    ptrace(PTRACE_SETREGS, tid, 0, &registers);
}

#else

/* Elsewhere the call's first argument is gone by then, so it cannot be started again. */
void interruption_undo(struct restarted_call *call, pid_t tid, int signal_number)
{
    (void)call, (void)tid, (void)signal_number;
}

void interruption_follow(struct restarted_call *call, pid_t tid)
{
    (void)call, (void)tid;
}

#endif
