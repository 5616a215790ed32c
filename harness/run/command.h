/* One execution of somebody else's program. */
#pragma once

#include "allocators/allocator.h"
#include "heap/accounts.h"
#include "holders/holder_watch.h"
#include "runtimes/runtimes.h"
#include "watch/watch.h"

enum probing {
    PROBING_NONE, /* the only kind whose RSS and time are the program's own */
    PROBING_COUNT,
    PROBING_STACKS,
    PROBING_DUMP /* by the allocator's own profiler, near the expected peak */
};

struct command_job {
    const char *name; /* for messages */
    const char *const *argv;
    const char *const *settings;       /* NAME=value, up to a NULL; or NULL */
    const char *const *shown_settings; /* the same without secrets */
    const char *folder;                /* to run in, or NULL */
    const char *input;                 /* a file for its standard input, or NULL */
    int output;                        /* for its standard output, or -1 */
    const struct allocator *allocator;
    struct watch_plan plan;
    const char *tracer_obstacle; /* why that has the poller, or NULL */
    bool steady, ignores_failure;
    bool may_die; /* then a death is no failure, and only shows in the outcome */
    enum probing probing;
    bool wipes_blocks; /* of what earlier ones left in them, so that their contents can be judged */
    const char *dump_folder; /* for PROBING_DUMP: by its full path; the dump is DUMP_NAME there */
    uint64_t expected_peak_bytes;
    uint64_t expected_rss_bytes;  /* the peak of earlier executions, or 0 */
    struct holder_watch *holders; /* or NULL; it needs PROBING_STACKS to see blocks */
    struct runtimes *runtimes;    /* needed with either */
    struct observers observers;   /* who see it after the ledger's own */
};

#define DUMP_NAME "peak"

struct command_outcome {
    struct watched watched;
    struct heap_use heap;
    struct error death; /* its kind is 0 unless a process crashed, or was killed or ran out */
    bool has_dump;
    uint64_t unprofiled_bytes;   /* allocated by constructors before a profiler could start */
    char profiling_trouble[256]; /* why there are no stacks, or "" */
};

/* Fails unless the command succeeds under its allocator. Free the outcome even after a failure. */
bool command_execute(const struct command_job *job, struct command_outcome *outcome,
                     struct error *error);
void command_outcome_free(struct command_outcome *outcome);
