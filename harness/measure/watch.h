/*
 * Follows a command and all its descendants through ptrace, stopping them only at forks, execs,
 * signals and exits. That gives each process's own peak RSS; ru_maxrss would include mapbench's.
 */
#pragma once

#include "measure/launch.h"
#include "measure/timeline.h"

/* Each may be NULL. The task is stopped during `exec` and `exit`. */
struct watcher {
    void *context;
    void (*exec)(void *context, pid_t pid);
    void (*exit)(void *context, pid_t pid);
    void (*tick)(void *context, uint64_t elapsed_ms);
};

/* Memory figures are those of the largest process, not sums. */
struct observation {
    int status;
    double wall_seconds, cpu_seconds;
    uint64_t peak_rss_bytes;                        /* the kernel's own high-water mark */
    uint64_t peak_anonymous_bytes, peak_file_bytes; /* sampled */
    uint64_t peak_tree_rss_bytes;                   /* sampled; the one sum, over all processes */
    struct timeline rss;                            /* by millisecond */
    uint64_t processes;
    bool had_killed_child; /* by SIGKILL, and not for lack of memory */
    bool killed_leftovers; /* processes were still running when the command ended */
};

/* `timeout_seconds` may be 0 for none. A descendant's crash fails; the command's own failure shows
 * only in `status`. */
bool watch_command(struct launch launch, double timeout_seconds, const struct watcher *watcher,
                   struct observation *observation, struct error *error);
