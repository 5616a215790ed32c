/*
 * One measurement of mapbench's own model. Each execution is a fresh copy of this program, the
 * worker, with the allocator preloaded. The job goes to it as words, and the outcome comes back
 * through a shared file.
 */
#pragma once

#include "allocators/allocator.h"
#include "base/timeline.h"
#include "bench/costs.h"
#include "replay/input.h"
#include "rescue/buildids.h"

#define WORKER_COMMAND "--worker"

struct job {
    const struct trace_input *input;
    const struct strategy *strategy;
    const struct allocator *allocator;
    const struct buildid_method *method; /* lists build-ids instead of replaying; or NULL */
    bool rows_keep_maps; /* as each row of perf report keeps the thread that first hit it */
    bool times_calls;    /* instead, and then the outcome has only `costs` */
    /* From an earlier execution, or 0. When the heap gets there, the allocator is asked and
     * profiled. */
    uint64_t peak_bytes;
    const char *dump, *dump_prefix; /* NULL if it is not profiled */
};

/* Plain data. */
struct outcome {
    struct error error;
    char allocator_version[64];
    uint64_t trace_hash;
    struct replay_totals totals;

    struct heap_counts heap;
    struct timeline live; /* heap by record */
    uint64_t held_bytes;  /* at the peak; 0 if that was not known */
    uint64_t peak_rss_bytes;
    double wall_seconds;

    uint64_t attribution; /* a hash of every sample's thread, comm, DSO and offset */
    uint64_t located_samples, symbolized_samples;
    struct costs costs;
    struct mismatches mismatches;
    uint64_t files, file_bytes; /* listed for their build-ids */
};

/* A pointer, so that a test can tamper with outcomes and make a proof fail. */
extern bool (*job_execute)(const struct job *job, struct outcome *outcome, struct error *error);

/* The worker's side, given the words after WORKER_COMMAND. False if it could not even answer. */
bool job_serve(const char *const *words, void (*measure)(const struct job *, struct outcome *));
