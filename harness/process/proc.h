/* What /proc says about a process. */
#pragma once

#include "base/array.h"
#include "base/text.h"

#include <limits.h>
#include <sys/types.h>

/* The kernel's counters, which are cheap to read. */
struct resident {
    pid_t process, parent; /* the first is the one that the thread belongs to */
    char name[16];
    uint64_t peak_bytes;                                /* since the last exec */
    uint64_t anonymous_bytes, file_bytes, shared_bytes; /* the last is of RAM files */
    uint64_t hugetlb_bytes, page_table_bytes, swap_bytes;
    uint64_t locked_bytes; /* of address space */
    uint64_t threads;
    uid_t user;
    bool has_huge_pages; /* that is, they are not turned off for it */
};

/* False once the task has lost its memory. */
bool proc_resident(pid_t tid, struct resident *resident);

/* A process's id as it sees it itself. */
struct own_pid {
    pid_t pid;
    uint64_t space; /* the inode of its pid namespace; 0 if unknown */
};

struct own_pid proc_own_pid(pid_t pid);

/* Resident memory, with each shared page divided among those that share it. */
struct proportional {
    uint64_t bytes, anonymous_bytes;
};

/* What walking the page tables shows. */
struct walked {
    struct proportional proportional;
    uint64_t anonymous_bytes, lazy_bytes;
    uint64_t ram_file_bytes; /* its share */
    uint64_t swap_bytes;     /* its share */
    uint64_t unshared_bytes; /* of any kind */
    uint64_t shared_clean_bytes, unshared_dirty_bytes, dirty_bytes;
};

bool proc_walk(pid_t tid, struct walked *walked);

/* The anonymous pages that no other process has. It may take a second, slower walk. */
uint64_t proc_private_anonymous(pid_t tid, const struct walked *walked,
                                const struct resident *resident);

/* Pages that were freed with MADV_FREE. The sums have each shared one whole. */
struct lazy {
    uint64_t private_bytes, shared_bytes;
    uint64_t share_bytes; /* its fraction of the second */
};

struct lazy proc_lazy(pid_t tid);

/* False if the kernel is too old for proc_walk. */
bool proc_tells_anonymous_shares(void);

/* What /proc/PID/stat says. */
struct task_stat {
    char name[16];
    char state; /* as ps shows it */
    pid_t parent;
    uint64_t flags, faults, started;
    uint64_t code_start, environment_end;
};

bool proc_stat(pid_t tid, struct task_stat *stat);

/* The CPU time of all its threads; 0 if it is gone. It takes one quick system call. */
uint64_t proc_cpu_ns(pid_t pid);

/* How often the task has gone to sleep or been stopped. 0 if it `must_be_asleep` and is not. */
uint64_t proc_sleeps(pid_t tid, bool must_be_asleep);

/* Whether two processes have one address space. */
bool proc_share_memory(pid_t a, pid_t b);

/* Whether a signal such as SIGINT or SIGTERM is pending for it. */
bool proc_was_told_to_end(pid_t pid);

/* Of all its threads. */
uint64_t proc_faults(pid_t pid);

/* As ps shows it; 0 if it is gone. */
char proc_state(pid_t tid);

/* Its first argument, or what it has written over that. */
void proc_title(pid_t tid, char *title, size_t size);

bool proc_ignores_signal(pid_t tid, int number);

/* Whether its program is setuid, setgid or has capabilities, and tracing has cancelled that. */
bool proc_has_lost_privilege(pid_t pid);

bool proc_is_32_bit(pid_t pid);

struct short_text proc_path(pid_t tid, const char *file);
struct short_text proc_descriptor_path(pid_t tid, int fd);

/* Whether the task's descriptor is a stream socket. */
bool proc_is_stream(pid_t tid, int fd);

struct pids {
    ARRAY(pid_t) list;
};

void proc_threads(pid_t pid, struct pids *threads);

/* Adds the children of all the process's threads. */
void proc_children(pid_t pid, struct pids *children);

/* Whether it has a TCP or Unix socket that listens. */
bool proc_listens(pid_t pid);

/* False only if its environment can be read, and has no such variable with `part` in its value. */
bool proc_may_have_variable(pid_t pid, const char *name, const char *part);

/* The inode of its namespace of a kind such as "net"; 0 if unknown. */
uint64_t proc_namespace(pid_t tid, const char *kind);

uint64_t proc_seccomp_filters(pid_t tid);

uint64_t proc_personality(pid_t pid);

/* How many processes the kernel has killed for lack of memory since it started. */
uint64_t proc_oom_kills(void);

/* An entry of the auxiliary vector, or 0. */
uint64_t proc_auxv(pid_t pid, uint64_t type);

/* Empty on failure. */
void proc_program(pid_t pid, char path[PATH_MAX]);

struct region {
    uint64_t start, end;
    uint64_t offset, device, inode;
    char permissions[5];
    char name[PATH_MAX];
    /* Written pages. Private_Dirty would add file pages that merely await writeback. */
    uint64_t anonymous_bytes;
    uint64_t resident_bytes, unshared_dirty_bytes;
    uint64_t proportional_bytes, proportional_dirty_bytes, shared_bytes, lazy_bytes, swap_bytes;
    char flags[128]; /* two letters each, with a space on either side */
};

typedef void region_visitor(const struct region *region, void *context);

/* Without `with_memory`, which is slow, the members after `name` are empty. */
bool proc_regions(pid_t pid, bool with_memory, region_visitor *visit, void *context);
