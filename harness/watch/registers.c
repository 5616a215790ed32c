#include "watch/registers.h"

#include <errno.h>
#include <sys/ptrace.h>
#include <sys/user.h>

#ifdef __x86_64__

enum {
    USER_CODE_64_BITS = 0x33,
    CALL_INSTRUCTION_BYTES = 2,
    RED_ZONE_BYTES = 128
};

bool registers_ended_call(pid_t tid, struct made_call *call)
{
    struct user_regs_struct now;
    if (ptrace(PTRACE_GETREGS, tid, 0, &now) != 0 || now.cs != USER_CODE_64_BITS ||
        (int64_t)now.orig_rax < 0)
        return false;
    *call = (struct made_call){
        now.orig_rax, {now.rdi, now.rsi, now.rdx, now.r10, now.r8, now.r9}, (int64_t)now.rax};
    return true;
}

static bool set_registers(pid_t tid, const struct made_call *call, uint64_t in_progress,
                          uint64_t accumulator, int step)
{
    struct user_regs_struct now;
    if (ptrace(PTRACE_GETREGS, tid, 0, &now) != 0)
        return false;
    const uint64_t *arguments = call->arguments;
    now.rdi = arguments[0], now.rsi = arguments[1], now.rdx = arguments[2];
    now.r10 = arguments[3], now.r8 = arguments[4], now.r9 = arguments[5];
    now.orig_rax = in_progress;
    now.rax = accumulator;
    now.rip = (uint64_t)((int64_t)now.rip + step);
    return ptrace(PTRACE_SETREGS, tid, 0, &now) == 0;
}

bool registers_call_again(pid_t tid, const struct made_call *call)
{
    return set_registers(tid, call, UINT64_MAX, call->number, -CALL_INSTRUCTION_BYTES);
}

void registers_return(pid_t tid, const struct made_call *call, bool is_set_back)
{
    set_registers(tid, call, call->number, (uint64_t)call->result,
                  is_set_back ? CALL_INSTRUCTION_BYTES : 0);
}

void registers_return_for_good(pid_t tid, const struct made_call *call)
{
    set_registers(tid, call, UINT64_MAX, (uint64_t)call->result, 0);
}

bool registers_replace_call(pid_t tid, const struct made_call *call)
{
    return set_registers(tid, call, call->number, (uint64_t)-ENOSYS, 0);
}

uint64_t registers_spare_stack(pid_t tid, size_t bytes)
{
    struct user_regs_struct now;
    return ptrace(PTRACE_GETREGS, tid, 0, &now) == 0 ? now.rsp - RED_ZONE_BYTES - bytes : 0;
}

#else

#include <elf.h>
#include <sys/uio.h>

/* The result has taken the place of the first argument, which a tracer cannot get back. */
bool registers_ended_call(pid_t tid, struct made_call *call)
{
    struct user_regs_struct now;
    if (ptrace(PTRACE_GETREGSET, tid, NT_PRSTATUS, &(struct iovec){&now, sizeof now}) != 0)
        return false;
    const unsigned long long *x = now.regs;
    *call = (struct made_call){x[8], {0, x[1], x[2], x[3], x[4], x[5]}, (int64_t)x[0]};
    /* By now the kernel has forgotten that it was in a call, so the code has to say. */
    const uint32_t supervisor_call = 0xd4000001;
    return (uint32_t)ptrace(PTRACE_PEEKTEXT, tid, now.pc - sizeof supervisor_call, 0) ==
           supervisor_call;
}

bool registers_call_again(pid_t tid, const struct made_call *call)
{
    (void)tid, (void)call;
    return false;
}

void registers_return(pid_t tid, const struct made_call *call, bool is_set_back)
{
    (void)tid, (void)call, (void)is_set_back;
}

void registers_return_for_good(pid_t tid, const struct made_call *call)
{
    (void)tid, (void)call;
}

bool registers_replace_call(pid_t tid, const struct made_call *call)
{
    (void)tid, (void)call;
    return false;
}

uint64_t registers_spare_stack(pid_t tid, size_t bytes)
{
    (void)tid, (void)bytes;
    return 0;
}

#endif
