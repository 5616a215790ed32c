#include "cli/bench.h"

#include "base/file.h"
#include "base/names.h"
#include "base/output.h"
#include "cli/profiles.h"

#include <stdlib.h>
#include <unistd.h>

#define RECORDED_WORKLOAD "kernel-build"

enum {
    LABEL_MAX = 90 /* leaves room for a number in a safe_file_name */
};

/* The default workloads are the shapes, then the recording, then these. */
static const struct {
    const char *name;
    void (*run)(const struct bench *bench);
} studies[] = {
    {"growth", bench_growth}, {"buildids", bench_buildids}, {"relocations", bench_relocations}};

static bool needs_unpacking(const char *path)
{
    if (same_text(path, "-") || trace_is_pipe(path))
        return true;
    struct error error;
    struct reader *reader = reader_open(path, ORDER_OF_FILE, &error);
    must(reader, &error);
    bool is_compressed =
        source_plain_fd(reader_source(reader)) < 0 && !reader_header(reader)->is_directory_format;
    reader_close(reader);
    return is_compressed;
}

/* A plain copy keeps the decompressor's window out of the heap, and stock perf can read it. */
static void bench_recording(const struct bench *bench, const char *workload, const char *path)
{
    struct trace_input input = trace_input_for(bench->arguments, path);
    if (needs_unpacking(path)) {
        struct error error;
        struct output output;
        struct path folder = path_of("%s/workloads", bench->folder);
        input.path = path_of("%s/%s.unpacked.data", folder.text, safe_file_name(workload).text);
        must(file_make_folder(folder.text, &error) && output_open(&output, input.path.text, &error),
             &error);
        if (!trace_unpack(path, fileno(output.file)))
            die_with(ERROR_MEASUREMENT, "%s is partial; use replay to measure what there is", path);
        must(output_commit(&output, &error), &error);
    }
    bench_matrix(bench, workload, &input);
}

static struct choices workload_choices(void)
{
    struct choices choices = {.what = "workload"};
    for (size_t i = 0; i < SHAPE_COUNT; i++)
        choices.names[choices.count++] = shapes[i].name;
    choices.names[choices.count++] = RECORDED_WORKLOAD;
    for (size_t i = 0; i < LENGTH(studies); i++)
        choices.names[choices.count++] = studies[i].name;
    return choices;
}

static void bench_defaults(const struct bench *bench, struct chosen chosen)
{
    struct choices choices = workload_choices();
    for (size_t i = 0; i < chosen.count; i++) {
        size_t position = chosen.positions[i];
        const char *name = choices.names[position];
        note("[%zu/%zu] %s", i + 1, chosen.count, name);
        if (position < SHAPE_COUNT) {
            struct trace_input input =
                bench_synthesize(bench, name, &shapes[position], shapes[position].size);
            bench_matrix(bench, name, &input);
        } else if (position == SHAPE_COUNT) {
            bench_recording(bench, name, resource("workloads/" RECORDED_WORKLOAD ".data.zst").text);
        } else {
            studies[position - SHAPE_COUNT - 1].run(bench);
        }
    }
}

/* Two traces must share neither a name nor, through it, their files in the output folder. */
static struct path unused_label(struct names *used, const struct arguments *arguments,
                                const char *trace)
{
    struct path plain = trace_label(trace);
    size_t namesakes = 0;
    array_for_each(const char *, other, &arguments->operands)
        namesakes += same_text(trace_label(*other).text, plain.text);
    if (namesakes > 1)
        plain = safe_file_name(trace + strlen(trace) - MIN(strlen(trace), LABEL_MAX));
    struct path label = plain;
    for (size_t number = 2, count = used->ids.count;; number++) {
        names_add(used, safe_file_name(label.text).text);
        if (used->ids.count > count)
            return label;
        label = path_of("%.*s-%zu", LABEL_MAX, plain.text, number);
    }
}

static void bench_traces(const struct bench *bench)
{
    const struct arguments *arguments = bench->arguments;
    struct names used = names_new(HEAP_ANALYSIS);
    for (size_t i = 0; i < arguments->operands.count; i++) {
        struct path label = unused_label(&used, arguments, arguments->operands.items[i]);
        note("[%zu/%zu] %s", i + 1, arguments->operands.count, label.text);
        bench_recording(bench, label.text, arguments->operands.items[i]);
    }
    names_free(&used);
}

static struct chosen strategies_with_reference(const struct arguments *arguments)
{
    struct choices choices = strategy_choices();
    struct chosen asked = choose_many(arguments, "strategy", &choices, "all"), chosen = {0};
    for (size_t i = 0; i < STRATEGY_COUNT; i++)
        if (chosen_has(&asked, i) || &strategies[i] == STRATEGY_REFERENCE)
            chosen.positions[chosen.count++] = i;
    return chosen;
}

/* Better to hear of a mistyped last trace now than after the others. */
static void check_traces(const struct arguments *arguments)
{
    struct choices workloads = workload_choices();
    array_for_each(const char *, trace, &arguments->operands) {
        for (size_t i = 0; i < workloads.count; i++)
            if (same_text(*trace, workloads.names[i]) && access(*trace, F_OK) != 0)
                die_of_usage(arguments, "there is no trace %s; did you mean --workload %s?", *trace,
                             *trace);
        needs_unpacking(*trace);
    }
}

static int run(const struct arguments *arguments)
{
    struct choices allocator_names = allocator_choices(), workload_names = workload_choices();
    struct chosen workloads = choose_many(arguments, "workload", &workload_names, "all");
    struct bench bench = {
        .arguments = arguments,
        .folder = option_text(arguments, "output", DEFAULT_OUTPUT_FOLDER),
        .strategies = strategies_with_reference(arguments),
        .allocators = choose_many(arguments, "allocator", &allocator_names, "all"),
        .runs = option_number(arguments, "runs", 3, 1, RUNS_MAX),
        .profiles = !option_flag(arguments, "no-profiles"),
        .perf_version = option_flag(arguments, "no-stock-perf") ? (struct short_text){""}
                                                                : installed_perf_version(),
        .results = results_for(arguments),
    };
    if (option_flag(arguments, "workload") && arguments->operands.count)
        die_of_usage(arguments,
                     "--workload chooses among the default workloads, so it takes no TRACE");
    check_traces(arguments);

    for (size_t i = 0; bench.profiles && i < ALLOCATOR_COUNT; i++)
        if (allocators[i]->profiler)
            require_pprof(allocators[i]->profiler);
    require_report(bench.folder);

    if (arguments->operands.count)
        bench_traces(&bench);
    else
        bench_defaults(&bench, workloads);
    present(bench.results, bench.folder, option_flag(arguments, "json"));
    json_decref(bench.results);
    return EXIT_SUCCESS;
}

const struct command bench_command = {
    .name = "bench",
    .operands = "[TRACE...]",
    .most_operands = SIZE_MAX,
    .summary = "compare the strategies under each allocator",
    .description =
        "Measures each strategy under each allocator, on the given traces or else on the\n"
        "default workloads, and always beside the reference strategy, perf. Writes\n"
        "results.json, report.html, heap profiles and pprof tables to DIR.\n\n"
        "The default workloads are build, prefork, shell, threads, jit, systemwide,\n"
        "kernel-build (a real recording), growth, buildids and relocations.",
    .example = "mapbench bench perf.data --strategy shared,lean -o mapbench-results",
    .options =
        (const struct option[]){
            {"output", 'o', "DIR", "the folder to write (default: " DEFAULT_OUTPUT_FOLDER ")"},
            {"strategy", 0, "NAME,...",
             "of clone, perf, shared, skip-exec and lean (default: all)"},
            {"allocator", 0, "NAME,...",
             "of glibc, tcmalloc, jemalloc and mimalloc (default: all)"},
            {"workload", 0, "NAME,...", "of the default workloads (default: all)"},
            {"runs", 'r', "N", "measured runs of each, whose median is shown (default: 3)"},
            {"no-profiles", 0, NULL, "take no heap profiles, which are most of the time"},
            {"no-stock-perf", 0, NULL, "do not measure the installed perf on recordings"},
            OPTION_JSON,
            OPTIONS_FOR_SYMBOLS,
            {0},
        },
    .run = run,
};
