/*
 * Memory falls only in a few system calls, and is highest just before: too brief a moment to
 * sample. A seccomp filter stops a process at those, and at those that change what it shares.
 */
#pragma once

#include "base/util.h"

#include <sys/types.h>

enum trap_kind {
    TRAP_NOTHING,
    TRAP_UNMAP,       /* the range, or its pages */
    TRAP_REMAP,       /* the range is what a mapping loses as it moves */
    TRAP_FREE_LAZILY, /* the kernel may take them later */
    TRAP_PUNCH,       /* the range's pages leave the file behind it too */
    TRAP_SET_BREAK,   /* to `start` */
    TRAP_CLOSE,       /* or shorten, the descriptor `start` */
    TRAP_DROP_FILES,  /* which ones is not known */
    TRAP_MAP_SHARED,
    TRAP_OPEN,
    TRAP_FORK,
    TRAP_SHARE_MEMORY, /* a new task in the same address space */
    TRAP_EXEC,
    TRAP_EXIT, /* no call, but the end of a process's last thread */
};

/* How a call may bring pages in or move them, without a fault that a profiler could see. */
enum paging_kind {
    PAGING_NONE,
    PAGING_READ,      /* into the range, as many bytes as it returns */
    PAGING_FILL,      /* the range */
    PAGING_FILL_NEW,  /* that length, at the address that it returns */
    PAGING_FILL_ALL,  /* of the process */
    PAGING_FILL_FILE, /* the range of the descriptor `fd` */
    PAGING_MOVE,      /* the range, to the address that it returns */
};

struct paging {
    enum paging_kind kind;
    uint64_t start, length;
    int fd;
};

struct trap {
    enum trap_kind kind;
    uint64_t start, length; /* a length of UINT64_MAX is not known */
    bool truncates;         /* for TRAP_OPEN: whatever file it names */
    bool sandboxes;         /* it may add a seccomp filter */
    struct paging paging;
    const char *conflict; /* what it does that cannot work under our tracer, or NULL */
};

static inline bool trap_unmaps(const struct trap *trap)
{
    return trap->length &&
           (trap->kind == TRAP_UNMAP || trap->kind == TRAP_REMAP || trap->kind == TRAP_PUNCH ||
            trap->kind == TRAP_FREE_LAZILY || trap->kind == TRAP_MAP_SHARED);
}

/*
 * From now on this process and its descendants stop for their tracer at those calls. Without one
 * that has PTRACE_O_TRACESECCOMP, the calls would fail. False where seccomp is forbidden.
 */
bool traps_install(bool with_paging);

/* What a task that is stopped at one is about to do. */
struct trap trap_of(pid_t tid);

/* What the call gave, for a task that is stopped at its return. */
int64_t trap_result(pid_t tid);
