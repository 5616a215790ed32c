/* What /proc says about a process. */
#pragma once

#include "base/array.h"

#include <limits.h>
#include <sys/types.h>

struct resident {
    pid_t process;       /* that the thread belongs to */
    uint64_t peak_bytes; /* since the last exec */
    uint64_t anonymous_bytes, file_bytes;
    uid_t user;
    bool has_huge_pages; /* that is, they are not turned off for it */
};

/* False once the task has lost its memory. */
bool proc_resident(pid_t tid, struct resident *resident);

/* Resident memory, with each shared page divided among those that share it. Slow. */
struct proportional {
    uint64_t bytes, anonymous_bytes;
};

bool proc_proportional(pid_t tid, struct proportional *proportional);

struct pids {
    ARRAY(pid_t) list;
};

/* Adds the children of all the process's threads. */
void proc_children(pid_t pid, struct pids *children);

/* Whether it has a TCP socket that listens. */
bool proc_listens(pid_t pid);

/* False only if its environment can be read, and has no such variable with `part` in its value. */
bool proc_may_have_variable(pid_t pid, const char *name, const char *part);

uint64_t proc_personality(pid_t pid);

/* How many processes the kernel has killed for lack of memory since it started. */
uint64_t proc_oom_kills(void);

/* An entry of the auxiliary vector, or 0. */
uint64_t proc_auxv(pid_t pid, uint64_t type);

/* Empty on failure. */
void proc_program(pid_t pid, char path[PATH_MAX]);

struct region {
    uint64_t start, end;
    char permissions[5];
    char name[PATH_MAX];
    /* Written pages. Private_Dirty would add file pages that merely await writeback. */
    uint64_t anonymous_bytes;
    uint64_t resident_bytes;
    char flags[128]; /* two letters each, with a space on either side */
};

typedef void region_visitor(const struct region *region, void *context);

/* Without `with_memory`, which is slow, the last three members are empty. */
bool proc_regions(pid_t pid, bool with_memory, region_visitor *visit, void *context);
