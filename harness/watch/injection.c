#include "watch/injection.h"

#include "process/proc.h"

#include <linux/seccomp.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

static bool transfer(pid_t tid, uint64_t address, struct closing_filter *filter, bool is_writing)
{
    struct iovec own = {filter, sizeof *filter};
    struct iovec remote = {(void *)(uintptr_t)address, sizeof *filter}; /* NOLINT(*-int-to-ptr) */
    return (is_writing ? process_vm_writev : process_vm_readv)(tid, &own, 1, &remote, 1, 0) ==
           sizeof *filter;
}

bool injection_start(struct injection *injection, pid_t tid)
{
    /* A filter of the program's own may kill it for a call that it would never make. */
    if (proc_seccomp_filters(tid) != proc_seccomp_filters(getpid()) + 1)
        return false;
    uint64_t address = registers_spare_stack(tid, sizeof(struct closing_filter));
    struct closing_filter filter = traps_closing_filter(address);
    struct made_call ours = {SYS_seccomp,
                             {SECCOMP_SET_MODE_FILTER,
                              SECCOMP_FILTER_FLAG_TSYNC | SECCOMP_FILTER_FLAG_SPEC_ALLOW, address}};
    if (!registers_ended_call(tid, &injection->call) ||
        !transfer(tid, address, &injection->overwritten, false) ||
        !transfer(tid, address, &filter, true) || !registers_replace_call(tid, &ours))
        return false;
    injection->address = address;
    return true;
}

bool injection_finish(struct injection *injection, pid_t tid)
{
    bool has_worked = trap_result(tid) == 0;
    transfer(tid, injection->address, &injection->overwritten, true);
    registers_call_again(tid, &injection->call);
    injection->address = 0;
    return has_worked;
}
