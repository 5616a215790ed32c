/* Shared by the parts of the bench command. */
#pragma once

#include "cli/commands.h"
#include "cli/job.h"
#include "workloads/shapes.h"

struct bench {
    const struct arguments *arguments;
    const char *folder;
    struct chosen strategies, allocators; /* the reference strategy is always among them */
    uint64_t runs;
    bool profiles;
    struct short_text perf_version; /* empty if stock perf is not to be measured */
    json_t *results;
};

/* Writes a synthetic trace into the output folder. */
struct trace_input bench_synthesize(const struct bench *bench, const char *name,
                                    const struct shape *shape, struct shape_size size);

/* Every strategy under every allocator, with the proof of attribution and the profiles. */
void bench_matrix(const struct bench *bench, const char *workload, const struct trace_input *input);

/* The studies beside the matrix. */
void bench_growth(const struct bench *bench);
void bench_buildids(const struct bench *bench);
void bench_relocations(const struct bench *bench);
