/* Threads and their address spaces, by perf's rules. */
#pragma once

#include "base/text.h"
#include "model/comms.h"
#include "model/strategy.h"
#include "trace/event.h"

/* What the threads of one process have in common. */
struct process {
    struct mapbench_space space;
    const struct mapbench_mapping *last_hits[2]; /* most samples fall in the program or in libc */
    uint32_t id;                                 /* never reused; not 0 */
    uint32_t threads;
};

struct thread {
    int32_t pid, tid;
    struct comm *comm; /* NULL until it is named */
    struct process *process;
    uint32_t serial; /* tells apart the threads that one tid has stood for */
    bool exited;
    bool overdue; /* for the reaper, but other threads still find their maps by it */
};

enum {
    RECENT_THREADS = 64
};

/* The storage's counters, and how much of each came from dropping maps at an exec. Plain data. */
struct storage_counts {
    uint64_t all[MAPBENCH_COUNTERS], at_exec[MAPBENCH_COUNTERS];
};

/* It must not move once it is in use. */
struct threads {
    const struct strategy *strategy;
    struct table by_tid;
    struct thread *recent[RECENT_THREADS]; /* by the low bits of the tid */
    struct comms comms;
    ARRAY(struct process *) kept;
    uint32_t serials, process_ids;
    uint64_t inherited_maps;
    void *instance; /* of the storage */
    struct storage_counts counts;
    bool saw_other_pid; /* a tid came with two pids, so it mattered which came first */
};

void threads_init(struct threads *threads, const struct strategy *strategy);
void threads_free(struct threads *threads);

/* NULL if there is none. */
struct thread *threads_find(const struct threads *threads, int32_t tid);

/* Creates the thread, and its process's leader, if need be. */
struct thread *threads_get(struct threads *threads, int32_t pid, int32_t tid);

void threads_remove(struct threads *threads, struct thread *thread);

/* It lasts to the end, as if it had one more thread. */
void threads_keep_process(struct threads *threads, struct process *process);

/* Returns the child. */
struct thread *threads_fork(struct threads *threads, const struct event *event);

void threads_rename(struct threads *threads, struct thread *thread, const struct comm_event *comm);
void threads_map(struct threads *threads, struct process *process, struct mapbench_mapping mapping);

/* The comm or, written to `placeholder`, the ":TID" that perf shows for an unnamed thread. */
const char *thread_name(const struct thread *thread, struct short_text *placeholder);
