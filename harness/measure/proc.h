/* What /proc says about a process. */
#pragma once

#include "base/util.h"

#include <limits.h>
#include <sys/types.h>

struct resident {
    pid_t process;       /* that the thread belongs to */
    uint64_t peak_bytes; /* since the last exec */
    uint64_t anonymous_bytes, file_bytes;
};

/* False once the task has lost its memory. */
bool proc_resident(pid_t tid, struct resident *resident);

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
};

typedef void region_visitor(const struct region *region, void *context);

/* Without `with_memory`, which is slow, `anonymous_bytes` is 0. */
bool proc_regions(pid_t pid, bool with_memory, region_visitor *visit, void *context);
