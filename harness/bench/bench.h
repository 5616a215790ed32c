/* The comparison of strategies under allocators, on the default workloads or on a user's traces. */
#pragma once

#include "base/choices.h"
#include "bench/job.h"
#include "profile/namer.h"
#include "results/study.h"
#include "workloads/shapes.h"

struct bench {
    struct study *study;
    struct namer *namer;
    struct choices strategies; /* each one's reference is among them, and so is perf */
    struct choices allocators, profiled_allocators;
    struct symbol_options symbols;
    uint64_t runs;
    struct short_text perf_version; /* empty if stock perf is not to be measured */
};

struct workload {
    const char *name;
    bool (*run)(const struct bench *bench, const struct workload *workload, struct error *error);
    const struct shape *shape; /* for a synthetic trace */
};

/* The shapes, then the recording, then the side studies. */
extern struct registry workloads;
void workloads_register(void);

/* The asked-for strategies with their references, in the order of the registry. */
struct choices bench_strategies(const struct choices *asked);

/* Each strategy must pass `verify`. */
bool bench_verify(const struct bench *bench, struct error *error);

bool bench_workloads(const struct bench *bench, const struct choices *workloads,
                     struct error *error);
bool bench_traces(const struct bench *bench, const char *const *traces, size_t count,
                  struct error *error);

/* matrix.c: every strategy under every allocator, with the proof of attribution and the profiles.
 */
bool bench_matrix(const struct bench *bench, const char *workload, const struct trace_input *input,
                  struct error *error);

/* side_studies.c */
bool bench_synthesize(const struct bench *bench, const char *name, const struct shape *shape,
                      struct shape_size size, struct trace_input *input, struct error *error);
bool bench_growth(const struct bench *bench, const struct workload *workload, struct error *error);
bool bench_buildids(const struct bench *bench, const struct workload *workload,
                    struct error *error);
bool bench_relocations(const struct bench *bench, const struct workload *workload,
                       struct error *error);
