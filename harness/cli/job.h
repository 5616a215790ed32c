/*
 * One measurement of mapbench's own model. It runs in a fresh copy of this program, the worker,
 * with the allocator preloaded. The job goes to it, and the outcome back, through a shared file.
 */
#pragma once

#include "allocators/allocator.h"
#include "analysis/buildids.h"
#include "cli/traces.h"

#define WORKER_COMMAND "--worker"

struct job {
    struct trace_input input;
    char strategy[16], allocator[16];
    bool lists_build_ids; /* instead of replaying with symbols */
    enum buildid_method method;
    /* From an earlier run, or 0. When the heap gets there, the allocator is asked and profiled. */
    uint64_t peak_bytes;
    struct path dump, dump_prefix; /* empty for an unprofiled run */
};

struct outcome {
    struct error error;
    char allocator_version[64];
    uint64_t trace_hash;
    struct trace_stats stats;

    struct heap_counts heap;
    struct timeline live; /* heap by record */
    uint64_t held_bytes;  /* at the peak; 0 if that was not known */
    uint64_t peak_rss_bytes;
    double wall_seconds;

    uint64_t attribution; /* a hash of every sample's thread, comm, DSO and offset */
    uint64_t located_samples, symbolized_samples, forgotten_samples;
    uint64_t inherited_maps;
    struct space_stats spaces;
    struct mismatches mismatches;
    uint64_t files, file_bytes; /* listed for their build-ids */
};

/* The worker's side. Returns its exit status. */
int worker_main(int fd);

/* The rest dies on any failure, and on any sign that a figure is not repeatable. */

struct job job_new(const struct trace_input *input, const struct strategy *strategy,
                   const struct allocator *allocator);

/* Runs it once. The first run is the survey: it finds the peak, and warms the caches. */
void job_run(const struct job *job, struct outcome *outcome);

/* Runs the job again, and checks that it does just what the survey did. */
void job_repeat(const struct job *job, const struct outcome *survey, struct outcome *outcome);

/* The same under the allocator's profiler. Returns the dump's total, or 0 if it is sampled. */
uint64_t job_profile(const struct job *job, const struct outcome *survey, const char *dump,
                     const char *prefix);

/* Adds a result with the figures that are the same in every run. It is borrowed from `results`. */
json_t *job_add_result(json_t *results, const char *workload, const struct job *job,
                       const struct outcome *survey);

/* Adds the figures of one run to it. */
void job_add_run(json_t *results, json_t *result, const struct job *job,
                 const struct outcome *outcome);

/* A survey and `runs` repeats; a pipe allows just the one run. Returns the result. */
json_t *job_measure(json_t *results, const char *workload, const struct job *job, uint64_t runs,
                    struct outcome *survey);
