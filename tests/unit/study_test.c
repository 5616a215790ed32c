/* Each proof is made to fail, by an executor that tampers with what really happened. */
#include "base/temporary.h"
#include "bench/bench.h"
#include "run/same_work.h"
#include "tests/unit/unit.h"

static void (*tamper)(const struct job *job, struct outcome *outcome);

static bool pretend(const struct job *job, struct outcome *outcome, struct error *error)
{
    (void)error;
    *outcome = (struct outcome){
        .trace_hash = 1, .totals.trace.samples = 200, .attribution = 2, .heap.peak_bytes = 3000};
    tamper(job, outcome);
    return true;
}

/* A survey does not know the peak yet. */
static bool is_repeat(const struct job *job)
{
    return job->peak_bytes != 0;
}

static void nothing(const struct job *job, struct outcome *outcome)
{
    (void)job, (void)outcome;
}

static void other_peak(const struct job *job, struct outcome *outcome)
{
    outcome->heap.peak_bytes += is_repeat(job);
}

static void other_trace(const struct job *job, struct outcome *outcome)
{
    outcome->trace_hash += is_repeat(job);
}

static void other_attribution(const struct job *job, struct outcome *outcome)
{
    outcome->attribution += is_repeat(job);
}

static void other_symbols(const struct job *job, struct outcome *outcome)
{
    outcome->symbolized_samples += is_repeat(job);
}

static void unlike_perf(const struct job *job, struct outcome *outcome)
{
    outcome->attribution += job->strategy != STRATEGY_PERF;
}

static void no_samples(const struct job *job, struct outcome *outcome)
{
    (void)job;
    outcome->totals.trace.samples = 0;
}

static void damaged(const struct job *job, struct outcome *outcome)
{
    (void)job;
    outcome->totals.trace.damage.count = 1;
}

/* Returns the error of a small matrix, or "". */
static struct error matrix_with(const struct strategy *strategy,
                                void (*change)(const struct job *, struct outcome *))
{
    struct error error = {0};
    struct study study;
    struct temporary folder = {0};
    struct trace_input input;
    struct bench bench = {.study = &study, .runs = 2};
    assert_true(temporary_make_folder(&folder, P_tmpdir, &error));
    static struct path out;
    out = path_of("%s/out", folder.path);
    assert_true(study_open(&study, (const char *[]){"test", NULL}, out.text, &error));
    job_execute = pretend;
    tamper = change;
    choices_add(&bench.strategies, STRATEGY_PERF);
    choices_add(&bench.strategies, strategy);
    choices_add(&bench.allocators, &glibc_allocator);
    assert_true(bench_synthesize(&bench, "w", registry_find(&shapes, "prefork"),
                                 (struct shape_size){.forks = 5, .maps = 20, .samples = 200},
                                 &input, &error));
    bool passed = bench_matrix(&bench, "w", &input, &error);
    assert_int_equal(passed, !*error.text);
    choices_free(&bench.strategies);
    choices_free(&bench.allocators);
    study_close(&study);
    temporary_remove(&folder);
    return error;
}

static void assert_says(struct error error, const char *words)
{
    if (!strstr(error.text, words))
        fail_msg("'%s' lacks '%s'", error.text, words);
}

static void an_honest_matrix_passes(void **state)
{
    (void)state;
    struct error error = matrix_with(STRATEGY_LEAN, nothing);
    assert_string_equal(error.text, "");
}

static void runs_must_repeat_their_survey(void **state)
{
    (void)state;
    assert_says(matrix_with(STRATEGY_LEAN, other_peak), "was 3000 bytes, then 3001");
    assert_says(matrix_with(STRATEGY_LEAN, other_trace), "changed between two runs");
    assert_says(matrix_with(STRATEGY_LEAN, other_attribution), "resolved differently");
    assert_says(matrix_with(STRATEGY_LEAN, other_symbols), "resolved differently");
}

static void there_must_be_something_to_compare(void **state)
{
    (void)state;
    assert_says(matrix_with(STRATEGY_LEAN, no_samples), "has no samples");
    assert_says(matrix_with(STRATEGY_LEAN, damaged), "is partial");
}

static const struct mapbench_mapping *
find_nothing(void *instance, const struct mapbench_space *space, uint64_t address)
{
    (void)instance, (void)space, (void)address;
    return NULL;
}

static void an_exact_strategy_must_be_exact(void **state)
{
    (void)state;
    struct strategy blind = *STRATEGY_LEAN;
    struct mapbench_storage storage = *blind.storage;
    storage.next = find_nothing;
    blind.storage = &storage;
    assert_says(matrix_with(&blind, unlike_perf), "which it must never do");
    assert_says(matrix_with(STRATEGY_LEAN, unlike_perf), "as the compared run did");
}

static void executions_must_do_the_same_work(void **state)
{
    (void)state;
    struct error error;
    const struct watched plain = {
        .was_traced = true,
        .usage = {.processes = 10, .peak_rss_bytes = 100 * MIB, .user_seconds = 2}};
    struct watched others[] = {plain, plain, plain, plain, plain};
    others[0].usage.processes = 4;
    others[1].usage.processes = 21;
    others[2].usage.peak_rss_bytes = 49 * MIB;
    others[3].usage.user_seconds = 0.4;
    others[4].status = 1;
    assert_true(prove_same_work("app", &plain, &plain, &error));
    for (size_t i = 0; i < LENGTH(others); i++)
        assert_false(prove_same_work("app", &plain, &others[i], &error));
}

static void a_figure_is_the_median_of_its_runs(void **state)
{
    (void)state;
    static const uint64_t runs[] = {50, 10, 90, 20, 1000}, medians[] = {50, 30, 50, 35, 50};
    struct results results = results_new((const char *[]){"test", NULL});
    struct result *result = results_add(&results, "run", "app");
    for (size_t i = 0; i < LENGTH(runs); i++) {
        result_add_run(result, METRIC_peak_rss_bytes, runs[i]);
        assert_int_equal(result_count(result, METRIC_peak_rss_bytes), medians[i]);
    }
    result_leave_out(result, METRIC_peak_rss_bytes, "one run had none");
    result_add_run(result, METRIC_peak_rss_bytes, 1);
    assert_false(result->figures[METRIC_peak_rss_bytes].is_known);
    assert_string_equal(results_add(&results, "run", "app")->name, "app #2");
    results_free(&results);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_honest_matrix_passes),
        cmocka_unit_test(runs_must_repeat_their_survey),
        cmocka_unit_test(there_must_be_something_to_compare),
        cmocka_unit_test(an_exact_strategy_must_be_exact),
        cmocka_unit_test(executions_must_do_the_same_work),
        cmocka_unit_test(a_figure_is_the_median_of_its_runs),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
