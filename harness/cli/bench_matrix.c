#include "analysis/attribution.h"
#include "base/output.h"
#include "cli/bench.h"
#include "cli/profiles.h"
#include "measure/trial.h"

#include <errno.h>

struct matrix {
    const struct bench *bench;
    const char *workload;
    const struct trace_input *input;
    /* By position in the bench's choices. */
    struct outcome surveys[STRATEGY_COUNT];
    json_t *results[STRATEGY_COUNT][ALLOCATOR_COUNT];
};

static const struct strategy *strategy_at(const struct matrix *matrix, size_t s)
{
    return &strategies[matrix->bench->strategies.positions[s]];
}

static struct job job_at(const struct matrix *matrix, size_t s, size_t a)
{
    return job_new(matrix->input, strategy_at(matrix, s),
                   allocators[matrix->bench->allocators.positions[a]]);
}

static void survey(struct matrix *matrix)
{
    const struct bench *bench = matrix->bench;
    for (size_t s = 0; s < bench->strategies.count; s++) {
        struct outcome *outcome = &matrix->surveys[s];
        struct job job = job_at(matrix, s, 0);
        progress("%s: finding the peak of %s", matrix->workload, job.strategy);
        job_run(&job, outcome);
        if (s == 0)
            warn_about_trace(job.input.path.text, &outcome->stats, 0, &outcome->mismatches);
        if (outcome->stats.damage.count)
            die_with(ERROR_MEASUREMENT,
                     "%s is partial, and would not compare with a whole trace; "
                     "use replay to measure what there is",
                     job.input.path.text);
        if (!outcome->stats.samples)
            die_with(ERROR_MEASUREMENT, "%s has no samples, so nothing could prove a saving",
                     job.input.path.text);
        for (size_t a = 0; a < bench->allocators.count; a++) {
            job = job_at(matrix, s, a);
            matrix->results[s][a] = job_add_result(bench->results, matrix->workload, &job, outcome);
        }
    }
}

/* Runs are the outer loop, so that a drift in the machine's speed falls on all cells alike. */
static void measure(struct matrix *matrix)
{
    const struct bench *bench = matrix->bench;
    for (uint64_t run = 0; run < bench->runs; run++) {
        for (size_t s = 0; s < bench->strategies.count; s++) {
            for (size_t a = 0; a < bench->allocators.count; a++) {
                struct job job = job_at(matrix, s, a);
                struct outcome outcome;
                progress("%s: run %d of %d, %s under %s", matrix->workload, (int)run + 1,
                         (int)bench->runs, job.strategy, job.allocator);
                job_repeat(&job, &matrix->surveys[s], &outcome);
                job_add_run(bench->results, matrix->results[s][a], &job, &outcome);
            }
        }
    }
}

static void compare_attribution(struct matrix *matrix, size_t s, const struct outcome *reference)
{
    const struct strategy *strategy = strategy_at(matrix, s);
    uint64_t differing = 0;
    struct error error;
    progress("%s: comparing the samples of %s", matrix->workload, strategy->name);
    must(strategy == STRATEGY_REFERENCE ||
             attribution_compare(matrix->input->path.text, STRATEGY_REFERENCE, strategy, &differing,
                                 &error),
         &error);
    if (differing && strategy_is_exact(strategy))
        die_with(ERROR_MEASUREMENT,
                 "%s: %s attributed %s samples differently from perf, which it "
                 "must never do",
                 matrix->workload, strategy->name, text_count(differing).text);
    if ((differing == 0) != (matrix->surveys[s].attribution == reference->attribution))
        die_with(ERROR_MEASUREMENT,
                 "%s: the measured runs of %s did not attribute samples as the "
                 "compared run did",
                 matrix->workload, strategy->name);
    for (size_t a = 0; a < matrix->bench->allocators.count; a++)
        result_set(matrix->results[s][a], "samples_attributed_differently", differing);
}

static void profile(struct matrix *matrix, size_t s, const struct allocator *allocator)
{
    struct job job = job_new(matrix->input, strategy_at(matrix, s), allocator);
    struct path label = path_of("%s.%s", safe_file_name(matrix->workload).text, job.strategy);
    struct path dump = profile_path(matrix->bench->folder, label.text, allocator->profiler);
    progress("%s: %s profile of %s", matrix->workload, allocator->profiler->name, job.strategy);

    struct temporary scratch = {0};
    struct error error;
    must(temporary_make_folder(&scratch, matrix->bench->folder, &error), &error);
    struct path written = path_of("%s/peak", scratch.path);
    uint64_t total = job_profile(&job, &matrix->surveys[s], written.text, written.text);
    if (rename(written.text, dump.text) != 0)
        die_with(ERROR_INPUT, "cannot write %s: %s", dump.text, strerror(errno));
    temporary_remove(&scratch);
    result_add_profile(matrix->results[s][0], allocator->profiler, dump.text, worker_program().text,
                       total);
}

/* A replay's heap lacks perf's large symbols and histogram, so a saving needs this as its base. */
static void measure_stock_perf(struct matrix *matrix)
{
    const struct bench *bench = matrix->bench;
    struct path probe = resource("probe.so");
    struct trial trial = {
        .name = "perf report",
        .argv = (const char *[]){"perf", "report", "--stdio", "--force", "-i",
                                 matrix->input->path.text, NULL},
        .allocator = &glibc_allocator,
        .probe = probe.text,
        .output = -1,
    };
    struct observation observation;
    struct heap_figures heap;
    struct error error;
    progress("%s: measuring stock perf", matrix->workload);
    if (!trial_time(&trial, &observation, &error) || !trial_count(&trial, &heap, &error)) {
        warn("%s: savings are not given as a share of stock perf's memory: %s", matrix->workload,
             error.text);
        return;
    }
    results_note_version(bench->results, "perf", bench->perf_version.text);
    for (size_t s = 0; s < bench->strategies.count; s++) {
        for (size_t a = 0; a < bench->allocators.count; a++) {
            result_set(matrix->results[s][a], "stock_perf_heap_bytes", heap.peak_bytes);
            result_set(matrix->results[s][a], "stock_perf_rss_bytes", observation.peak_rss_bytes);
        }
    }
}

void bench_matrix(const struct bench *bench, const char *workload, const struct trace_input *input)
{
    struct matrix matrix = {.bench = bench, .workload = workload, .input = input};
    survey(&matrix);
    measure(&matrix);
    size_t reference = 0;
    while (strategy_at(&matrix, reference) != STRATEGY_REFERENCE)
        reference++;
    for (size_t s = 0; s < bench->strategies.count; s++) {
        compare_attribution(&matrix, s, &matrix.surveys[reference]);
        for (size_t a = 0; bench->profiles && a < ALLOCATOR_COUNT; a++)
            if (allocators[a]->profiler)
                profile(&matrix, s, allocators[a]);
    }
    if (*bench->perf_version.text && !*input->symfs.text)
        measure_stock_perf(&matrix);
}
