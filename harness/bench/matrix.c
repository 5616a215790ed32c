#include "base/notice.h"
#include "base/temporary.h"
#include "bench/bench.h"
#include "bench/proofs.h"
#include "bench/replays.h"
#include "profile/profiles.h"
#include "replay/warnings.h"
#include "run/command.h"

#include <inttypes.h>

/* One strategy, with a result for each allocator. */
struct matrix_row {
    const struct strategy *strategy;
    struct outcome survey;
    size_t first_result;
};

struct matrix {
    const struct bench *bench;
    struct study *study;
    const char *workload;
    const struct trace_input *input;
    ARRAY(struct matrix_row) rows;
};

static struct result *result_at(const struct matrix *matrix, const struct matrix_row *row,
                                size_t column)
{
    return matrix->study->results.list.items[row->first_result + column];
}

static struct job job_at(const struct matrix *matrix, const struct matrix_row *row, size_t column)
{
    return (struct job){matrix->input, row->strategy,
                        .allocator = matrix->bench->allocators.list.items[column]};
}

static void set_in_row(const struct matrix *matrix, const struct matrix_row *row,
                       enum metric metric, uint64_t value)
{
    for (size_t column = 0; column < matrix->bench->allocators.list.count; column++)
        result_set(result_at(matrix, row, column), metric, value);
}

static bool survey(struct matrix *matrix, struct error *error)
{
    const char *trace = matrix->input->path.text;
    choices_for_each(struct strategy, strategy, &matrix->bench->strategies) {
        struct matrix_row *row = array_push(HEAP_ANALYSIS, &matrix->rows);
        *row = (struct matrix_row){strategy, .first_result = matrix->study->results.list.count};
        struct job job = job_at(matrix, row, 0);
        progress("%s: finding the peak of %s", matrix->workload, strategy->name);
        if (!job_execute(&job, &row->survey, error))
            return false;
        if (matrix->rows.count == 1)
            warn_about_replay(trace, &row->survey.totals, &row->survey.mismatches);
        if (!prove_comparable(trace, &row->survey, error))
            return false;
        for (size_t column = 0; column < matrix->bench->allocators.list.count; column++) {
            job = job_at(matrix, row, column);
            replays_add_result(matrix->study, matrix->workload, &job, &row->survey);
        }
    }
    return true;
}

/* Runs are the outer loop, so that a drift in the machine's speed falls on all cells alike. */
static bool measure(struct matrix *matrix, struct error *error)
{
    const struct bench *bench = matrix->bench;
    for (uint64_t run = 1; run <= bench->runs; run++) {
        array_for_each(const struct matrix_row, row, &matrix->rows) {
            for (size_t column = 0; column < bench->allocators.list.count; column++) {
                struct job job = job_at(matrix, row, column);
                progress("%s: run %" PRIu64 " of %" PRIu64 ", %s under %s", matrix->workload, run,
                         bench->runs, job.strategy->name, job.allocator->name);
                if (!replays_add_run(matrix->study, result_at(matrix, row, column), &job,
                                     &row->survey, error))
                    return false;
            }
        }
    }
    return true;
}

static bool compare_attribution(const struct matrix *matrix, const struct matrix_row *row,
                                struct error *error)
{
    const struct matrix_row *perfs = matrix->rows.items;
    while (perfs->strategy != STRATEGY_PERF)
        perfs++;
    struct comparison comparison = {0};
    progress("%s: comparing the samples of %s", matrix->workload, row->strategy->name);
    if (row != perfs && !attribution_compare(matrix->input->path.text, perfs->strategy,
                                             row->strategy, &comparison, error))
        return false;
    if (!prove_exact(row->strategy, &comparison, &row->survey, &perfs->survey, error)) {
        error_prefix(error, matrix->workload);
        return false;
    }
    set_in_row(matrix, row, METRIC_samples_attributed_differently, comparison.differing);
    struct result *first = result_at(matrix, row, 0);
    first->first_difference = comparison.differing ? result_keep(first, comparison.first) : NULL;
    return true;
}

static bool time_calls(const struct matrix *matrix, const struct matrix_row *row,
                       struct error *error)
{
    static const enum metric metrics[] = {[OPERATION_FORK] = METRIC_fork_seconds,
                                          [OPERATION_MMAP] = METRIC_mmap_seconds,
                                          [OPERATION_LOOKUP] = METRIC_lookup_seconds};
    struct job job = job_at(matrix, row, 0);
    struct outcome outcome;
    job.times_calls = true;
    if (!job_execute(&job, &outcome, error))
        return false;
    for (size_t operation = 0; operation < LENGTH(metrics); operation++)
        if (outcome.costs.calls[operation])
            result_set_real(result_at(matrix, row, 0), metrics[operation],
                            outcome.costs.seconds[operation]);
    return true;
}

static bool profile(const struct matrix *matrix, const struct matrix_row *row,
                    const struct allocator *allocator, struct error *error)
{
    struct study *study = matrix->study;
    struct temporary scratch = {0};
    progress("%s: %s profile of %s", matrix->workload, allocator->profiler->name,
             row->strategy->name);
    if (!temporary_make_folder(&scratch, study->folder.path, error))
        return false;
    struct path dump = path_of("%s/peak", scratch.path),
                label =
                    path_of("%s.%s", path_safe_name(matrix->workload).text, row->strategy->name);
    struct job job = {matrix->input, row->strategy, allocator, .dump = dump.text,
                      .dump_prefix = dump.text};
    struct raw_profile raw;
    bool added = replays_dump(&job, &row->survey, &raw, error);
    if (added) {
        struct named_profile named = namer_name(matrix->bench->namer, &raw, NULL);
        added = profiles_add(study, result_at(matrix, row, 0),
                             &(struct profile_source){label.text, allocator->profiler, dump.text,
                                                      raw.program, &named},
                             error);
        named_profile_free(&named);
    }
    raw_profile_free(&raw);
    temporary_remove(&scratch);
    return added;
}

/* A replay's heap lacks perf's large symbols and histogram, so a saving needs this as its base. It
 * goes only to the strategies whose reference stands for the installed version. */
static void measure_stock_perf(const struct matrix *matrix)
{
    const char *version = matrix->bench->perf_version.text;
    struct command_job job = {"perf report",
                              (const char *[]){"perf", "report", "--stdio", "--force", "-i",
                                               matrix->input->path.text, NULL},
                              .output = -1, .allocator = &glibc_allocator, .steady = true};
    struct command_outcome plain = {0}, probed = {0};
    struct error error;
    progress("%s: measuring stock perf", matrix->workload);
    bool measured = command_execute(&job, &plain, &error);
    job.probing = PROBING_COUNT;
    measured = measured && command_execute(&job, &probed, &error) &&
               (probed.heap.peak_bytes || fail_measurement(&error, "its heap cannot be counted"));
    if (measured)
        results_note_version(&matrix->study->results, "perf", version);
    else
        warn("%s: savings are not given as a share of stock perf's memory: %s", matrix->workload,
             error.text);
    array_for_each(const struct matrix_row, row, &matrix->rows) {
        if (measured && strategy_reference(row->strategy) == strategy_of_perf(version)) {
            set_in_row(matrix, row, METRIC_stock_perf_heap_bytes, probed.heap.peak_bytes);
            set_in_row(matrix, row, METRIC_stock_perf_rss_bytes,
                       plain.watched.usage.peak_rss_bytes);
        }
    }
    command_outcome_free(&plain);
    command_outcome_free(&probed);
}

bool bench_matrix(const struct bench *bench, const char *workload, const struct trace_input *input,
                  struct error *error)
{
    struct matrix matrix = {bench, bench->study, workload, input, {0}};
    bool done = survey(&matrix, error) && measure(&matrix, error);
    array_for_each(const struct matrix_row, row, &matrix.rows) {
        done = done && compare_attribution(&matrix, row, error) && time_calls(&matrix, row, error);
        choices_for_each(struct allocator, allocator, &bench->profiled_allocators)
            done = done && profile(&matrix, row, allocator, error);
    }
    if (done && *bench->perf_version.text && !*input->symfs.text)
        measure_stock_perf(&matrix);
    array_free(HEAP_ANALYSIS, &matrix.rows);
    return done;
}
