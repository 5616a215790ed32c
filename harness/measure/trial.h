/* One execution of somebody else's program: timed, counted or profiled, never two at once. */
#pragma once

#include "allocators/allocator.h"
#include "measure/watch.h"

#include <limits.h>

struct trial {
    const char *name; /* for messages */
    const char *const *argv;
    const struct allocator *allocator;
    const char *probe; /* the library's path */
    int output;        /* for its standard output, or -1 */
    double timeout_seconds;
};

struct heap_figures {
    uint64_t peak_bytes;  /* of the largest process, with what it inherited at its fork */
    uint64_t allocations; /* in all processes */
    struct timeline live; /* by millisecond */
    double wall_seconds;  /* with the probe, so only of use to see what that costs */
};

struct dump {
    const char *path;
    uint64_t total_bytes;      /* 0 if the profiler samples */
    uint64_t unprofiled_bytes; /* allocated by constructors before the profiler could start */
    char program[PATH_MAX];    /* that wrote it */
};

/* Each fails unless the command succeeds and its allocator is proven. */
bool trial_time(const struct trial *trial, struct observation *observation, struct error *error);
bool trial_count(const struct trial *trial, struct heap_figures *figures, struct error *error);

/* Writes `dump->path` near the peak that an earlier count found. The allocator must have a
 * profiler. */
bool trial_profile(const struct trial *trial, uint64_t peak_bytes, struct dump *dump,
                   struct error *error);

enum {
    PRELOAD_SIZE = 3 * PATH_MAX
};

/* Sets a child up for an allocator, or for its profiler. `first` and `last` may be NULL. */
void choose_allocator(struct launch *launch, char preload[PRELOAD_SIZE],
                      const struct allocator *allocator, bool profiled, const char *first,
                      const char *last);
