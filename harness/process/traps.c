#include "process/traps.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/audit.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <unistd.h>

#ifdef __x86_64__
#define OWN_AUDIT_ARCH AUDIT_ARCH_X86_64
#else
#define OWN_AUDIT_ARCH AUDIT_ARCH_AARCH64
#endif

enum {
    ADVICE_DONTNEED_LOCKED = 24,
    ADVICE_POPULATE_READ = 22,
    ADVICE_POPULATE_WRITE = 23,
    WRITING = O_WRONLY | O_RDWR,
    /* Only the loader still gives the last flag, and it maps over room that it has just reserved.
     */
    LOADERS_SEGMENT = MAP_PRIVATE | MAP_FIXED | MAP_DENYWRITE,
    OWN_MARK = 0x6d62,       /* tells our filter's stops from those of a program's own */
    LARGE_READ = 0x7fffe000, /* 8 KiB or more; stopping at smaller ones would cost too much */
};

enum occasion {
    ALWAYS,
    FOR_PAGING, /* that is, for the page profiler */
    FOR_CLOSES
};

static const struct trapped_call {
    uint32_t number;
    enum trap_kind kind;
    uint32_t argument, bits; /* if there are bits, it is trapped only with one of them set there */
    enum occasion occasion;
    bool is_exact;      /* the argument must equal the bits */
    uint32_t exception; /* unless it is 0, a value of the argument that is not trapped */
} calls[] = {
    {SYS_mmap, TRAP_UNMAP, 3, MAP_FIXED | MAP_SHARED | MAP_HUGETLB | MAP_POPULATE | MAP_LOCKED,
     FOR_PAGING},
    {SYS_read, TRAP_NOTHING, 2, LARGE_READ, FOR_PAGING},
    {SYS_pread64, TRAP_NOTHING, 2, LARGE_READ, FOR_PAGING},
    {SYS_recvfrom, TRAP_NOTHING, 2, LARGE_READ, FOR_PAGING},
    {SYS_getrandom, TRAP_NOTHING, 1, LARGE_READ, FOR_PAGING},
    {SYS_mlock, TRAP_NOTHING},
    {SYS_mlock2, TRAP_NOTHING},
    {SYS_mlockall, TRAP_NOTHING},
    {SYS_munlock, TRAP_DROP_PAGES},
    {SYS_munlockall, TRAP_DROP_PAGES},
    {SYS_close, TRAP_CLOSE, .occasion = FOR_CLOSES},
    {SYS_mmap, TRAP_UNMAP, 3, MAP_FIXED | MAP_SHARED | MAP_LOCKED, .exception = LOADERS_SEGMENT},
    {SYS_openat, TRAP_OPEN, 2, WRITING},
    {SYS_openat2, TRAP_OPEN},
    {SYS_munmap, TRAP_UNMAP},
    {SYS_madvise, TRAP_UNMAP},
    {SYS_mremap, TRAP_REMAP},
    {SYS_brk, TRAP_SET_BREAK},
    {SYS_process_madvise, TRAP_DROP_PAGES},
    {SYS_io_uring_enter, TRAP_DROP_PAGES, 1, UINT32_MAX}, /* what it submits may be any of these */
    {SYS_shmat, TRAP_ATTACH},
    {SYS_shmdt, TRAP_DETACH},
    {SYS_shmctl, TRAP_DROP_FILES},
    {SYS_dup3, TRAP_CLOSE, .occasion = FOR_CLOSES},
    {SYS_close_range, TRAP_DROP_FILES},
    {SYS_ftruncate, TRAP_RESIZE},
    {SYS_fallocate, TRAP_RESIZE},
    {SYS_truncate, TRAP_DROP_FILES},
    {SYS_unlinkat, TRAP_UNLINK},
    {SYS_renameat, TRAP_UNLINK},
    {SYS_renameat2, TRAP_UNLINK},
    {SYS_umount2, TRAP_UNMOUNT},
    {SYS_memfd_create, TRAP_OPEN},
    {SYS_fcntl, TRAP_NOTHING, 1, F_SETPIPE_SZ, .is_exact = true},
    {SYS_ptrace, TRAP_NOTHING},
    {SYS_prctl, TRAP_NOTHING, 0, PR_SET_SECCOMP, .is_exact = true},
    {SYS_seccomp, TRAP_NOTHING},
    {SYS_clone, TRAP_FORK},
    {SYS_clone3, TRAP_FORK},
    {SYS_execve, TRAP_EXEC},
    {SYS_execveat, TRAP_EXEC},
#ifdef __x86_64__
    {SYS_open, TRAP_OPEN, 1, WRITING},
    {SYS_creat, TRAP_OPEN},
    {SYS_dup2, TRAP_CLOSE, .occasion = FOR_CLOSES},
    {SYS_unlink, TRAP_UNLINK},
    {SYS_rename, TRAP_UNLINK},
    {SYS_fork, TRAP_FORK},
#endif
};

/* On a little-endian host, an argument's low half. */
#define LOAD(offset) (struct sock_filter) BPF_STMT(BPF_LD | BPF_W | BPF_ABS, (uint32_t)(offset))
#define UNLESS(test, value, skip) \
    (struct sock_filter) BPF_JUMP(BPF_JMP | (test) | BPF_K, value, 0, skip)
#define RETURN(verdict) (struct sock_filter) BPF_STMT(BPF_RET | BPF_K, verdict)

/* `occasions` has a bit for each. Returns the number of instructions. */
static unsigned short write_filter(struct sock_filter *code, unsigned occasions)
{
    struct sock_filter *at = code;
    /* Another ABI's calls have other numbers; trap_of ignores those needless stops. */
    *at++ = LOAD(offsetof(struct seccomp_data, nr));
    for (const struct trapped_call *call = calls; call < calls + LENGTH(calls); call++) {
        if (!(occasions >> call->occasion & 1))
            continue;
        *at++ = UNLESS(BPF_JEQ, call->number, call->exception ? 5 : call->bits ? 4 : 1);
        if (call->bits) {
            *at++ = LOAD(offsetof(struct seccomp_data, args) + call->argument * sizeof(uint64_t));
            if (call->exception)
                *at++ =
                    (struct sock_filter)BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call->exception, 2, 0);
            *at++ = UNLESS(call->is_exact ? BPF_JEQ : BPF_JSET, call->bits, 1);
        }
        *at++ = RETURN(SECCOMP_RET_TRACE | OWN_MARK);
        if (call->bits)
            *at++ = RETURN(SECCOMP_RET_ALLOW);
    }
    *at++ = RETURN(SECCOMP_RET_ALLOW);
    return (unsigned short)(at - code);
}

struct closing_filter traps_closing_filter(uint64_t address)
{
    struct closing_filter filter = {0};
    filter.program.len = write_filter(filter.code, 1 << FOR_CLOSES);
    /* NOLINTNEXTLINE(*-no-int-to-ptr) */
    filter.program.filter = (void *)(uintptr_t)(address + offsetof(struct closing_filter, code));
    return filter;
}

static bool install(bool with_paging)
{
    struct sock_filter code[2 + 6 * LENGTH(calls)];
    unsigned short length = write_filter(code, 1U << ALWAYS | (with_paging ? 1U << FOR_PAGING : 0) |
                                                   (TRAPS_CLOSES_AT_LAUNCH ? 1U << FOR_CLOSES : 0));
    /* Without the flag, older kernels slow a filtered process down to guard it. */
    return syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_SPEC_ALLOW,
                   &(struct sock_fprog){length, code}) == 0;
}

bool traps_install(bool with_paging)
{
    /* That price is small: an unprivileged tracer has already taken setuid's effect away. */
    return install(with_paging) ||
           (errno == EACCES && prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 && install(with_paging));
}

static enum trap_kind kind_of_advice(uint64_t advice)
{
    switch ((int)advice) {
    case MADV_DONTNEED:
    case ADVICE_DONTNEED_LOCKED:
        return TRAP_UNMAP;
    case MADV_FREE:
        return TRAP_FREE_LAZILY;
    case MADV_REMOVE:
        return TRAP_PUNCH;
    case MADV_PAGEOUT: /* a page of a RAM file leaves no trace in the mapping as it goes to swap */
        return TRAP_DROP_PAGES;
    default:
        return TRAP_NOTHING;
    }
}

static struct trap trap_of_mmap(const uint64_t *arguments)
{
    uint64_t flags = arguments[3];
    bool is_anonymous = flags & MAP_ANONYMOUS;
    return (struct trap){flags & MAP_SHARED ? TRAP_MAP_SHARED : TRAP_UNMAP,
                         arguments[0],
                         flags & MAP_FIXED ? arguments[1] : 0,
                         is_anonymous ? -1 : (int)arguments[4],
                         {arguments[1], is_anonymous ? 0 : arguments[5]},
                         .ends_mapping = true,
                         .locks_pages = flags & MAP_LOCKED};
}

static struct trap trap_of_mremap(const uint64_t *arguments)
{
    uint64_t start = arguments[0], length = arguments[1], new_length = arguments[2];
    struct new_mapping moved = {new_length, 0, start, arguments[3] & MREMAP_DONTUNMAP ? 0 : length};
    if (arguments[3] & MREMAP_FIXED)
        return (struct trap){TRAP_REMAP, .length = UINT64_MAX, .mapping = moved};
    return (struct trap){TRAP_REMAP, start + new_length, subtract_saturating(length, new_length),
                         .mapping = moved};
}

static struct trap trap_of_open(uint64_t flags)
{
    return (struct trap){TRAP_OPEN, .truncates = flags & O_TRUNC,
                         .opens_nameless = (flags & O_TMPFILE) == O_TMPFILE};
}

static struct trap refine(pid_t tid, uint64_t number, const uint64_t *arguments, struct trap trap)
{
    uint64_t flags = arguments[0];
    switch (number) {
    case SYS_mmap:
        return trap_of_mmap(arguments);
    case SYS_munmap:
        trap.ends_mapping = true;
        return trap;
    case SYS_mlock:
    case SYS_mlock2:
    case SYS_mlockall:
        return (struct trap){.locks_pages = true};
    case SYS_fcntl:
        return (struct trap){.resizes_pipe = true};
    case SYS_memfd_create:
        return (struct trap){TRAP_OPEN, .opens_nameless = true, .opens_memfd = true};
    case SYS_madvise:
        trap.kind = kind_of_advice(arguments[2]);
        return trap;
    case SYS_mremap:
        return trap_of_mremap(arguments);
    case SYS_openat:
        return trap_of_open(arguments[2]);
    case SYS_openat2:
        flags = (uint64_t)ptrace(PTRACE_PEEKDATA, tid, arguments[2], 0);
        return flags & WRITING ? trap_of_open(flags) : (struct trap){TRAP_NOTHING};
    case SYS_ptrace:
        if (arguments[0] == PTRACE_TRACEME || arguments[0] == PTRACE_ATTACH ||
            arguments[0] == PTRACE_SEIZE)
            trap.conflict = "uses ptrace itself";
        return trap;
    case SYS_prctl:
    case SYS_seccomp:
        if (number == SYS_prctl
                ? arguments[1] == SECCOMP_MODE_STRICT
                : arguments[0] == SECCOMP_SET_MODE_STRICT && !arguments[1] && !arguments[2])
            trap.conflict = "enters seccomp's strict mode";
        trap.sandboxes = true;
        return trap;
    case SYS_clone3:
        errno = 0;
        flags = (uint64_t)ptrace(PTRACE_PEEKDATA, tid, arguments[0], 0);
        if (errno) /* programs pass no arguments to see whether the call exists */
            return (struct trap){TRAP_NOTHING};
        __attribute__((fallthrough));
    case SYS_clone:
        if (flags & CLONE_UNTRACED)
            return (struct trap){
                .conflict = "starts a task that no tracer may follow, as LeakSanitizer does"};
        return (struct trap){flags & CLONE_VM ? TRAP_SHARE_MEMORY : TRAP_FORK};
#ifdef __x86_64__
    case SYS_open:
        return trap_of_open(arguments[1]);
    case SYS_creat:
        return trap_of_open(O_TRUNC);
    case SYS_dup2:
#endif
    case SYS_dup3:
        return (struct trap){TRAP_CLOSE, .fd = (int)arguments[1]};
    default:
        return trap;
    }
}

static struct paging paging_of(uint64_t number, const uint64_t *arguments)
{
    switch (number) {
    case SYS_read:
    case SYS_pread64:
    case SYS_recvfrom:
        return (struct paging){PAGING_READ, arguments[1], arguments[2]};
    case SYS_getrandom:
        return (struct paging){PAGING_READ, arguments[0], arguments[1]};
    case SYS_mmap:
        return (struct paging){arguments[3] & (MAP_POPULATE | MAP_LOCKED) ? PAGING_FILL_NEW
                                                                          : PAGING_NONE,
                               .length = arguments[1]};
    case SYS_madvise:
        if ((int)arguments[2] != ADVICE_POPULATE_READ && (int)arguments[2] != ADVICE_POPULATE_WRITE)
            return (struct paging){PAGING_NONE};
        __attribute__((fallthrough));
    case SYS_mlock:
    case SYS_mlock2:
        return (struct paging){PAGING_FILL, arguments[0], arguments[1]};
    case SYS_mlockall:
        return (struct paging){PAGING_FILL_ALL};
    case SYS_fallocate:
        return (struct paging){arguments[1] & FALLOC_FL_PUNCH_HOLE ? PAGING_NONE : PAGING_FILL_FILE,
                               arguments[2], arguments[3], (int)arguments[0]};
    case SYS_mremap:
        return (struct paging){PAGING_MOVE, arguments[0], MIN(arguments[1], arguments[2])};
    default:
        return (struct paging){PAGING_NONE};
    }
}

struct trap trap_of(pid_t tid)
{
    struct __ptrace_syscall_info info = {0};
    if (ptrace(PTRACE_GET_SYSCALL_INFO, tid, sizeof info, &info) <= 0 ||
        info.op != PTRACE_SYSCALL_INFO_SECCOMP)
        return (struct trap){TRAP_NOTHING};
    if (info.seccomp.ret_data != OWN_MARK)
        return (struct trap){.conflict = "has seccomp rules for a tracer of its own"};
    if (info.arch != OWN_AUDIT_ARCH)
        return (struct trap){TRAP_NOTHING};
    uint64_t arguments[LENGTH(info.seccomp.args)];
    memcpy(arguments, info.seccomp.args, sizeof arguments);
    struct trap trap = {TRAP_NOTHING};
    for (const struct trapped_call *call = calls; call < calls + LENGTH(calls); call++)
        if (call->number == info.seccomp.nr)
            trap = refine(
                tid, call->number, arguments,
                (struct trap){call->kind, arguments[0], arguments[1], .fd = (int)arguments[0]});
    trap.paging = paging_of(info.seccomp.nr, arguments);
    return trap;
}

int64_t trap_result(pid_t tid)
{
    struct __ptrace_syscall_info info = {0};
    ptrace(PTRACE_GET_SYSCALL_INFO, tid, sizeof info, &info);
    return info.op == PTRACE_SYSCALL_INFO_EXIT ? info.exit.rval : -ENOSYS;
}
