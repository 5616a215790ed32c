#include "run/runner.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/notice.h"
#include "run/leak_figures.h"
#include "run/run_cell.h"
#include "run/run_figures.h"
#include "run/same_work.h"

#include <inttypes.h>

struct cells {
    ARRAY(struct run_cell) list;
};

void runner_init(struct runner *runner, struct study *study, const struct run_options *options)
{
    *runner = (struct runner){study, options, .namer.runtime_frames = &runner->runtimes.frames};
    runtimes_init(&runner->runtimes);
}

void runner_free(struct runner *runner)
{
    array_for_each(int, output, &runner->expected_outputs)
        file_close(*output);
    array_free(HEAP_ANALYSIS, &runner->expected_outputs);
    namer_free(&runner->namer);
    runtimes_free(&runner->runtimes);
}

/* The number of the first line on which two files differ, or 0. */
static uint64_t first_difference(int a, int b)
{
    char x[16384], y[sizeof x];
    for (uint64_t offset = 0, line = 1;; offset += sizeof x) {
        ssize_t x_size = file_read_at(a, x, sizeof x, offset),
                y_size = file_read_at(b, y, sizeof y, offset);
        for (ssize_t i = 0; i < MAX(x_size, y_size); line += x[i++] == '\n')
            if (i >= MIN(x_size, y_size) || x[i] != y[i])
                return line;
        if (x_size <= 0)
            return 0;
    }
}

/* Takes `output`. */
static void check_output(const struct run_cell *cell, int output)
{
    struct runner *runner = cell->runner;
    size_t reference = cell->command->reference;
    while (runner->expected_outputs.count <= reference)
        *array_push(HEAP_ANALYSIS, &runner->expected_outputs) = -1;
    int *expected = &runner->expected_outputs.items[reference];
    uint64_t line = *expected < 0 ? 0 : first_difference(*expected, output);
    if (*expected < 0)
        *expected = output;
    else
        file_close(output);
    bool had_differed = cell->result->same_output == ANSWER_NO;
    if (line && !had_differed)
        warn("the output of %s differs at line %" PRIu64 " from the first output of %s",
             cell->result->label, line, runner->options->plan.commands.items[reference].name);
    cell->result->same_output = answer_of(!line && !had_differed);
    runner->outputs_differ |= line != 0;
}

static bool execute_for_time(struct run_cell *cell, struct command_job job,
                             struct command_outcome *outcome, struct error *error)
{
    job.plan.reads_footprint = true;
    /* In memory, where a full disk cannot make two outputs equally empty. */
    if (cell->runner->options->checks_output && (job.output = file_open_in_memory(error)) < 0)
        return false;
    if (!cell_execute(cell, &job, outcome, error)) {
        file_close(job.output);
        return false;
    }
    cell->was_polled |= !outcome->watched.had_traps;
    run_figures_add_plain(cell->result, &job, outcome);
    if (job.output >= 0)
        check_output(cell, job.output);
    return true;
}

static bool add_heap(struct run_cell *cell, const struct command_outcome *plain,
                     const struct command_outcome *probed, bool records_stacks, struct error *error)
{
    return !run_figures_add_probed(cell->result, plain, probed) || !records_stacks ||
           cell_keep_stacks(cell, probed, error);
}

/* The plain execution has just succeeded. */
static bool explain_probed_failure(const struct run_cell *cell,
                                   const struct command_outcome *probed, struct error *error)
{
    if (probed->heap.had_address_limit) {
        run_figures_leave_out_heap(cell->result,
                                   "its limit on address space leaves no room for the probe");
        return true;
    }
    if (probed->watched.status)
        error_prefix(error, "it ran once, but not again with the probe; if it cannot repeat its "
                            "work, use --prepare or --once");
    return false;
}

/* Among three runs or more, the median leaves out a first execution that filled a cache. */
static bool prove_no_cache(struct run_cell *cell, const struct command_outcome *plain,
                           const struct command_outcome *probed, struct error *error)
{
    if (cell->runner->options->runs > 2 || !takes_less_memory(&probed->watched, &plain->watched))
        return true;
    struct command_job job = cell_job(cell, PROBING_NONE);
    struct command_outcome again;
    bool is_same = cell_execute(cell, &job, &again, error) &&
                   (!takes_less_memory(&again.watched, &plain->watched) ||
                    fail_as_cached(job.name, &plain->watched, &again.watched, error));
    command_outcome_free(&again);
    return is_same;
}

static void note_death(struct run_cell *cell, const struct command_outcome *outcome)
{
    struct runner *runner = cell->runner;
    if (!outcome->death.kind || cell->result->died)
        return;
    cell->result->died = result_keep(cell->result, outcome->death.text);
    if (!runner->options->ignores_failure && !runner->death.kind)
        runner->death = outcome->death;
}

/* There are no more runs of such a command. */
static bool has_failed(const struct run_cell *cell)
{
    return cell->result->died && !cell->runner->options->ignores_failure;
}

/* `plain` is NULL if this execution is to give all the figures. */
static bool measure_heap(struct run_cell *cell, const struct command_job *job,
                         const struct command_outcome *plain, struct error *error)
{
    struct command_outcome probed = {0};
    double own_seconds = seconds_on(CLOCK_PROCESS_CPUTIME_ID);
    bool done = plain ? cell_execute(cell, job, &probed, error)
                      : execute_for_time(cell, *job, &probed, error);
    own_seconds = seconds_on(CLOCK_PROCESS_CPUTIME_ID) - own_seconds;
    if (done && job->holders && holder_watch_profiles_pages(job->holders))
        result_add_real_run(cell->result, METRIC_page_profile_cpu_seconds,
                            probed.watched.usage.cpu_seconds + own_seconds);
    if (!plain)
        note_death(cell, &probed);
    if ((plain || done) && serving_is_planned(&job->plan.serving))
        leak_figures_add(cell->result, plain ? &plain->watched : &probed.watched,
                         done ? &probed : NULL);
    if (!done)
        done = plain && explain_probed_failure(cell, &probed, error);
    else
        done = (!plain || plain->death.kind || serving_is_planned(&job->plan.serving) ||
                (prove_same_work(job->name, &plain->watched, &probed.watched, error) &&
                 prove_no_cache(cell, plain, &probed, error))) &&
               add_heap(cell, plain ? plain : &probed, &probed, job->probing == PROBING_STACKS,
                        error) &&
               (!job->holders || cell_keep_holders(cell, job->holders, &probed.watched, error));
    command_outcome_free(&probed);
    return done;
}

/* Holders are taken in the last run, when the earlier ones have shown what peak to expect. */
static bool measure_cell(struct run_cell *cell, bool is_last, struct error *error)
{
    const struct run_options *options = cell->runner->options;
    bool profiles = options->records_stacks || options->pages, is_once = options->executes_once;
    struct command_job job = cell_job(cell, PROBING_NONE);
    struct command_outcome plain = {0};
    struct holder_plan plan;
    bool may_die = job.may_die = profiles && !cell->revision && (is_last || !is_once);
    bool done = is_once || execute_for_time(cell, job, &plain, error);
    note_death(cell, &plain);

    bool takes_holders = profiles && (is_last || has_failed(cell));
    job = cell_job(cell, options->records_stacks || takes_holders ? PROBING_STACKS : PROBING_COUNT);
    job.may_die = may_die && (is_once || plain.death.kind);
    done = done && (!takes_holders || cell_plan_holders(cell, &plan, error));
    job.holders = done && takes_holders ? holder_watch_new(plan) : NULL;
    done = done && measure_heap(cell, &job, is_once ? NULL : &plain, error);
    holder_watch_free(job.holders);
    command_outcome_free(&plain);
    return done && study_checkpoint(cell->runner->study, error);
}

static bool warm_up(struct run_cell *cell, struct error *error)
{
    struct command_job job = cell_job(cell, PROBING_NONE);
    struct command_outcome outcome;
    bool done = cell_execute(cell, &job, &outcome, error);
    command_outcome_free(&outcome);
    return done;
}

static bool measure_round(struct run_cell *cell, uint64_t round, struct error *error)
{
    const struct run_options *options = cell->runner->options;
    bool is_warmup = round < options->warmups;
    progress("%s %" PRIu64 " of %" PRIu64 ": %s under %s", is_warmup ? "warm-up" : "run",
             round + 1 - (is_warmup ? 0 : options->warmups),
             is_warmup ? options->warmups : options->runs, cell->result->label,
             cell->allocator->name);
    return is_warmup ? warm_up(cell, error)
                     : measure_cell(cell, round + 1 == options->warmups + options->runs, error);
}

/* The allocators' own profiles go to the first allocator's results. */
static bool add_profiles(struct run_cell *cell, struct error *error)
{
    const struct run_options *options = cell->runner->options;
    cell_find_wrappers(cell);
    if (!cell->result->figures[METRIC_peak_heap_bytes].is_known)
        return cell_add_holders(cell, error);
    bool added = true;
    choices_for_each(struct allocator, allocator, &options->profiled_allocators) {
        if (added && !has_failed(cell) && cell->allocator == options->allocators.list.items[0])
            added = cell_add_dumped_profile(cell, allocator, error);
    }
    return added && (!options->records_stacks || cell_add_exact_profile(cell, error)) &&
           cell_add_holders(cell, error);
}

/* Runs are the outer loop, so that a drift in the machine's speed falls on all cells alike. */
static bool measure_in_turn(struct run_cell *cells, size_t count, struct error *error)
{
    const struct run_options *options = cells->runner->options;
    bool done = true;
    for (uint64_t round = 0; round < options->warmups + options->runs; round++)
        for (size_t i = 0; done && i < count; i++)
            done = has_failed(&cells[i]) || measure_round(&cells[i], round, error);
    for (size_t i = 0; done && i < count; i++)
        done = add_profiles(&cells[i], error) &&
               (!options->finds_savings || cell_add_savings(&cells[i], error));
    return done;
}

static void add_cells(struct cells *cells, struct runner *runner, const struct revision *revision,
                      const struct allocator *allocator)
{
    struct results *results = &runner->study->results;
    size_t first = cells->list.count;
    array_for_each(const struct planned_command, command, &runner->options->plan.commands) {
        struct path label = revision ? path_of("%.2000s @ %s", command->name, revision->title)
                                     : path_of("%s", command->name);
        struct result *result =
            results_add(results, "run", path_of("%.2100s/%s", label.text, allocator->name).text);
        struct run_cell *cell = array_push(HEAP_ANALYSIS, &cells->list);
        *cell =
            (struct run_cell){runner, revision, command, allocator, result, results->list.count};
        array_for_each(char *const, word, &command->argv.list) {
            if (revision)
                worktree_add_word(revision->worktree, &cell->argv, *word);
            else
                words_add(&cell->argv, *word);
        }
        result->label = result_keep(result, label.text);
        result->allocator = allocator->name;
        result->command = words_add_command_line(&result->kept, words_argv(&command->argv));
        result->repeat = result_keep(result, runner->options->repeat);
        result->commit = result_keep(result, revision ? revision->commit : NULL);
        const struct result *reference = cells->list.items[first + command->reference].result;
        result->reference = reference == result ? NULL : reference->name;
    }
}

bool runner_check_outputs_exist(const struct runner *runner, struct error *error)
{
    for (size_t i = 0; !runner->outputs_differ && i < runner->expected_outputs.count; i++) {
        int output = runner->expected_outputs.items[i];
        if (output >= 0 && file_read_at(output, &(char){0}, 1, 0) < 1)
            return fail_measurement(error,
                                    "%s prints nothing, so --check-output has nothing to compare; "
                                    "have it print its result, or a checksum of that",
                                    runner->options->plan.commands.items[i].name);
    }
    return true;
}

bool runner_measure(struct runner *runner, const struct revision *revision, struct error *error)
{
    struct cells cells = {0};
    choices_for_each(struct allocator, allocator, &runner->options->allocators)
        add_cells(&cells, runner, revision, allocator);
    bool done = true;
    /* A later --setup may undo an earlier one, so each command then has all its runs together. */
    if (runner->options->plan.commands.items->setup.list.count) {
        array_for_each(struct run_cell, cell, &cells.list)
            done = done && cell_run_helper(cell, "--setup", &cell->command->setup, error) &&
                   measure_in_turn(cell, 1, error);
    } else if (cells.list.count) {
        done = measure_in_turn(cells.list.items, cells.list.count, error);
    }
    array_for_each(struct run_cell, cell, &cells.list)
        cell_free(cell);
    array_free(HEAP_ANALYSIS, &cells.list);
    return done;
}
