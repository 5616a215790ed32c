#include "base/file.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/profiles.h"
#include "cli/run_plan.h"
#include "measure/trial.h"

#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

/* One command under one allocator. */
struct cell {
    const struct planned_command *command;
    const struct allocator *allocator;
    json_t *result;
};

struct runner {
    const struct arguments *arguments;
    struct run_plan plan;
    ARRAY(struct cell) cells;
    struct path probe;
    double timeout_seconds;
    ARRAY(int) expected_outputs; /* by command, for references: its first output, or -1 */
    bool outputs_differ;
};

static const char *const *argv_of(const struct words *words)
{
    return (const char *const *)words->list.items;
}

static void prepare(const struct runner *runner, const struct planned_command *command)
{
    if (!command->prepare.list.count)
        return;
    struct error error;
    struct observation observation;
    struct launch launch = {.argv = argv_of(&command->prepare),
                            .input = -1,
                            .output = -1,
                            .errors = file_open_scratch(&error)};
    must(launch.errors >= 0 &&
             watch_command(launch, runner->timeout_seconds, &(struct watcher){0}, &observation,
                           &error) &&
             launch_check("--prepare", observation.status, launch.errors, &error),
         &error);
    close(launch.errors);
}

/* Runs --prepare, because every trial is of use only once. */
static struct trial next_trial(const struct runner *runner, const struct planned_command *command,
                               const struct allocator *allocator)
{
    prepare(runner, command);
    return (struct trial){
        command->name,          argv_of(&command->argv), allocator, runner->probe.text, -1,
        runner->timeout_seconds};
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
static void check_output(struct runner *runner, const struct cell *cell, int output)
{
    int *expected = &runner->expected_outputs.items[cell->command->reference];
    uint64_t line = *expected < 0 ? 0 : first_difference(*expected, output);
    if (*expected < 0)
        *expected = output;
    else
        close(output);
    bool had_differed = json_is_false(json_object_get(cell->result, "same_output"));
    if (line && !had_differed)
        warn("the output of %s differs at line %" PRIu64 " from the first output of %s",
             cell->command->name, line, runner->plan.commands.items[cell->command->reference].name);
    json_object_set_new(cell->result, "same_output", json_boolean(!line && !had_differed));
    runner->outputs_differ |= line != 0;
}

static void time_cell(struct runner *runner, const struct cell *cell)
{
    struct error error;
    struct observation seen;
    struct trial trial = next_trial(runner, cell->command, cell->allocator);
    if (option_flag(runner->arguments, "check-output"))
        must((trial.output = file_open_scratch(&error)) >= 0, &error);
    must(trial_time(&trial, &seen, &error), &error);
    if (trial.output >= 0)
        check_output(runner, cell, trial.output);
    bool is_first_run = !json_object_get(cell->result, "runs");
    if (seen.killed_leftovers && is_first_run)
        warn("%s left processes running; they were measured until it ended, then killed",
             trial.name);
    if (seen.had_killed_child && is_first_run)
        warn("a process started by %s ended by SIGKILL; unless the command meant that, its figures "
             "are too low",
             trial.name);

    json_t *result = cell->result;
    result_add_run(result, "peak_rss_bytes", seen.peak_rss_bytes);
    result_add_run(result, "peak_rss_anonymous_bytes", seen.peak_anonymous_bytes);
    result_add_run(result, "peak_rss_file_bytes", seen.peak_file_bytes);
    result_add_run(result, "peak_tree_rss_bytes", seen.peak_tree_rss_bytes);
    result_add_run(result, "processes", seen.processes);
    result_add_seconds(result, "wall_seconds", seen.wall_seconds);
    result_add_seconds(result, "cpu_seconds", seen.cpu_seconds);
    result_set_timeline(result, "rss", "ms", &seen.rss);
}

static void count_cell(const struct runner *runner, const struct cell *cell)
{
    struct error error;
    struct heap_figures heap;
    struct trial trial = next_trial(runner, cell->command, cell->allocator);
    must(trial_count(&trial, &heap, &error), &error);
    result_add_run(cell->result, "peak_heap_bytes", heap.peak_bytes);
    result_add_run(cell->result, "allocations", heap.allocations);
    result_add_seconds(cell->result, "probed_wall_seconds", heap.wall_seconds);
    result_set_timeline(cell->result, "heap", "ms", &heap.live);
}

static void measure(struct runner *runner, uint64_t warmups, uint64_t runs)
{
    for (uint64_t round = 0; round < warmups + runs; round++) {
        array_for_each(const struct cell, cell, &runner->cells) {
            bool is_warmup = round < warmups;
            progress("%s %" PRIu64 " of %" PRIu64 ": %s under %s", is_warmup ? "warm-up" : "run",
                     round + 1 - (is_warmup ? 0 : warmups), is_warmup ? warmups : runs,
                     cell->command->name, cell->allocator->name);
            if (is_warmup) {
                struct error error;
                struct trial trial = next_trial(runner, cell->command, cell->allocator);
                must(trial_time(&trial, &(struct observation){0}, &error), &error);
            } else {
                time_cell(runner, cell);
                count_cell(runner, cell);
            }
        }
    }
}

/* The first chosen allocator that has a profiler, else tcmalloc. */
static const struct allocator *profiled_allocator(const struct chosen *chosen)
{
    for (size_t i = 0; i < chosen->count; i++)
        if (allocators[chosen->positions[i]]->profiler)
            return allocators[chosen->positions[i]];
    return &tcmalloc_allocator;
}

static void profile(const struct runner *runner, const struct allocator *allocator,
                    const char *folder)
{
    /* The first cells are the commands under the first allocator. */
    for (size_t i = 0; i < runner->plan.commands.count; i++) {
        const struct cell *cell = &runner->cells.items[i];
        struct path label = path_of("%zu-%s", i + 1, safe_file_name(cell->command->name).text);
        struct path path = profile_path(folder, label.text, allocator->profiler);
        struct dump dump = {.path = path.text};
        struct heap_figures heap;
        struct error error;
        progress("%s profile of %s", allocator->profiler->name, cell->command->name);
        struct trial trial = next_trial(runner, cell->command, allocator);
        must(trial_count(&trial, &heap, &error), &error);
        trial = next_trial(runner, cell->command, allocator);
        must(trial_profile(&trial, heap.peak_bytes, &dump, &error), &error);
        if (dump.unprofiled_bytes > heap.peak_bytes / 50)
            warn("the profile of %s lacks up to %s that libraries allocated before the profiler "
                 "could start",
                 cell->command->name, text_bytes(dump.unprofiled_bytes).text);
        result_add_profile(cell->result, allocator->profiler, path.text, dump.program,
                           dump.total_bytes);
    }
}

static void add_cells(struct runner *runner, json_t *results, const struct allocator *allocator)
{
    size_t first = runner->cells.count;
    array_for_each(const struct planned_command, command, &runner->plan.commands) {
        json_t *result =
            results_add(results, "run", path_of("%.2000s/%s", command->name, allocator->name).text);
        *array_push(HEAP_ANALYSIS, &runner->cells) = (struct cell){command, allocator, result};
        json_set_name(result, "label", command->name);
        json_set_name(result, "allocator", allocator->name);
        json_object_set_new(result, "command", json_command(argv_of(&command->argv)));
        json_t *reference = runner->cells.items[first + command->reference].result;
        if (reference != result)
            json_object_set(result, "reference", json_object_get(reference, "name"));
    }
}

static int run(const struct arguments *arguments)
{
    struct choices choices = allocator_choices();
    struct chosen chosen = choose_many(arguments, "allocator", &choices, glibc_allocator.name);
    uint64_t runs = option_number(arguments, "runs", 5, 1, RUNS_MAX),
             warmups = option_number(arguments, "warmup", 0, 0, RUNS_MAX);
    bool profiles = option_flag(arguments, "profile");
    const char *folder = option_text(arguments, "output", profiles ? DEFAULT_OUTPUT_FOLDER : NULL);
    struct runner runner = {
        .arguments = arguments,
        .plan = run_plan_make(arguments),
        .probe = resource("probe.so"),
        .timeout_seconds = option_real(arguments, "timeout", 0, 1e6),
    };
    if (profiles)
        require_pprof(profiled_allocator(&chosen)->profiler);
    if (folder)
        require_report(folder);

    json_t *results = results_for(arguments);
    for (size_t i = 0; i < chosen.count; i++)
        add_cells(&runner, results, allocators[chosen.positions[i]]);
    while (runner.expected_outputs.count < runner.plan.commands.count)
        *array_push(HEAP_ANALYSIS, &runner.expected_outputs) = -1;
    measure(&runner, warmups, runs);
    if (profiles)
        profile(&runner, profiled_allocator(&chosen), folder);
    progress_clear();
    present(results, folder, option_flag(arguments, "json"));

    json_decref(results);
    array_for_each(int, output, &runner.expected_outputs)
        file_close(*output);
    array_free(HEAP_ANALYSIS, &runner.expected_outputs);
    array_free(HEAP_ANALYSIS, &runner.cells);
    run_plan_free(&runner.plan);
    return runner.outputs_differ ? EXIT_VERDICT : EXIT_SUCCESS;
}

const struct command run_command = {
    .name = "run",
    .operands = "'COMMAND'...",
    .fewest_operands = 1,
    .most_operands = SIZE_MAX,
    .summary = "measure and compare the memory of real programs",
    .description =
        "Runs the commands in turn, and compares each with the first. Each run executes a\n"
        "command twice: plainly for time and RSS, and with a counting probe for the heap.\n"
        "For a process tree, peaks are those of its largest process, and allocations and\n"
        "CPU time are sums. Each command is one argument, so quote it. It is split into\n"
        "words, as a shell would split it, and run without one.",
    .example = "mapbench run --trace perf.data 'perf report -i {trace}' './perf report -i {trace}'",
    .options =
        (const struct option[]){
            {"runs", 'r', "N", "measured runs of each command (default: 5)"},
            {"warmup", 'w', "N", "unmeasured runs before them (default: 0)"},
            {"prepare", 'p', "COMMAND",
             "run this before each execution; once for all, or once per command"},
            {"command-name", 'n', "NAME",
             "name a command in the results; names and commands pair up in order"},
            {"parameter-list", 'L', "VAR A,B,...",
             "repeat the commands with each value in place of {VAR}"},
            {"trace", 0, "FILE", "repeat the commands with each FILE in place of {trace}"},
            {"timeout", 0, "SECONDS", "fail if an execution takes longer"},
            {"shell", 'S', "SHELL", "run the commands through SHELL -c"},
            {"allocator", 0, "NAME,...",
             "of glibc, tcmalloc, jemalloc and mimalloc, or all (default: glibc)"},
            {"check-output", 0, NULL, "exit 1 unless the commands print the same"},
            {"profile", 0, NULL,
             "dump each peak with gperftools, or jemalloc if chosen, and compare"},
            {"output", 'o', "DIR",
             "write results.json and report.html (with --profile: " DEFAULT_OUTPUT_FOLDER ")"},
            OPTION_JSON,
            {0},
        },
    .run = run,
};
