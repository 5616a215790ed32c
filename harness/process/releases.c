#include "process/releases.h"

#include "base/util.h"

#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#define LARGE_BYTES (64 * KIB)

/* On a little-endian host, an argument's low half. */
#define LOAD(field) BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, field))
#define SKIP(test, value, if_so, if_not) BPF_JUMP(BPF_JMP | (test) | BPF_K, value, if_so, if_not)

static bool install(void)
{
    /* Another ABI's calls have other numbers, but a needless stop does no harm. */
    struct sock_filter code[] = {
        LOAD(nr),
        SKIP(BPF_JEQ, SYS_munmap, 3, 0),
        SKIP(BPF_JEQ, SYS_madvise, 0, 5),
        LOAD(args[2]),
        SKIP(BPF_JEQ, MADV_DONTNEED, 0, 3),
        LOAD(args[1]),
        SKIP(BPF_JGE, LARGE_BYTES, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_TRACE),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    /* Without the flag, older kernels slow a filtered process down to guard it. */
    return syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_SPEC_ALLOW,
                   &(struct sock_fprog){LENGTH(code), code}) == 0;
}

void releases_trap(void)
{
    /* That price is small: an unprivileged tracer has already taken setuid's effect away. */
    if (!install() && errno == EACCES && prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0)
        install();
}
