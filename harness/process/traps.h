/*
 * Memory falls only in a few system calls, and is highest just before: too brief a moment to
 * sample. A seccomp filter stops a process at those, and at those that change what it shares.
 */
#pragma once

#include "base/util.h"

#include <linux/filter.h>
#include <sys/types.h>

/* Where a task's registers can be changed, that is left until a process needs it. */
#ifdef __x86_64__
#define TRAPS_CLOSES_AT_LAUNCH false
#else
#define TRAPS_CLOSES_AT_LAUNCH true
#endif

enum trap_kind {
    TRAP_NOTHING,
    TRAP_UNMAP,       /* the range, or its pages */
    TRAP_REMAP,       /* the range is what a mapping loses as it moves */
    TRAP_FREE_LAZILY, /* the kernel may take them later */
    TRAP_PUNCH,       /* the range's pages leave the file behind it too */
    TRAP_SET_BREAK,   /* to `start` */
    TRAP_DROP_PAGES,  /* which ones is not known */
    TRAP_CLOSE,       /* the descriptor */
    TRAP_RESIZE,      /* its file */
    TRAP_DROP_FILES,  /* close or shorten them; which ones is not known */
    TRAP_UNLINK,      /* a file may lose its name */
    TRAP_UNMOUNT,
    TRAP_MAP_SHARED, /* the descriptor, or anonymous memory, in place of the range */
    TRAP_ATTACH,     /* a SysV segment */
    TRAP_DETACH,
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

/* The mapping that a call makes, at the address that it returns. */
struct new_mapping {
    uint64_t length, offset;
    uint64_t old_start, old_length; /* where it moves from, and how much it gives up there */
};

struct trap {
    enum trap_kind kind;
    uint64_t start, length; /* a length of UINT64_MAX is not known */
    int fd;                 /* or -1 */
    struct new_mapping mapping;
    bool ends_mapping;  /* the range loses more than its pages */
    bool cuts_mappings; /* of RAM files; the gauge notes that here */
    bool locks_pages, resizes_pipe;
    bool truncates, opens_nameless, opens_memfd; /* for TRAP_OPEN */
    bool sandboxes;                              /* it may add a seccomp filter */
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

/* A second filter, which traps closes too. The kernel reads it from the process's own memory. */
struct closing_filter {
    struct sock_fprog program;
    struct sock_filter code[2 + 2 * 4]; /* two for each such call, and two more */
};

struct closing_filter traps_closing_filter(uint64_t address);

/* What a task that is stopped at one is about to do. */
struct trap trap_of(pid_t tid);

/* What the call gave, for a task that is stopped at its return. */
int64_t trap_result(pid_t tid);
