#include "bench/heapprofile.h"
#include "bench/replays.h"
#include "cli/commands.h"
#include "cli/present.h"
#include "replay/warnings.h"
#include "report/filter.h"
#include "symbols/demangle.h"

#include <inttypes.h>
#include <stdlib.h>

static void print_sample(const struct batch *batch, const struct sample *sample,
                         struct symbolizer *symbolizer)
{
    const char *symbol =
        symbolizer_name(symbolizer, image_of(sample->location.dso), sample->location.offset);
    struct short_text placeholder;
    struct demangled buffer;
    printf("%" PRIu64 "\t%" PRId32 "\t%" PRId32 "\t", sample->time_ns, batch->event->pid,
           batch->event->tid);
    print_name(thread_name(sample->thread, &placeholder), 0);
    printf("\t%" PRIx64 "\t", sample->ip);
    print_name(sample->location.dso ? dso_script_name(sample->location.dso) : UNKNOWN_NAME, 0);
    putchar('\t');
    print_name(symbol ? demangle(symbol, &buffer) : UNKNOWN_NAME, 0);
    putchar('\n');
}

static void print_samples(const struct trace_input *input, const struct strategy *strategy)
{
    struct error error = {0};
    struct symbol_options options = input_symbol_options(input);
    struct replay *replay = replay_open(input->path.text, strategy, REPLAY_LINES, &error);
    must(replay, &error);
    struct symbolizer symbolizer = replay_symbolizer(replay, &options);
    for (const struct batch *batch; !ferror(stdout) && (batch = replay_next(replay, &error));) {
        batch_for_each(sample, batch)
            print_sample(batch, sample, &symbolizer);
    }
    must(!error.kind, &error);
    struct replay_totals totals = replay_totals(replay);
    warn_about_replay(input->path.text, &totals, &symbolizer.mismatches);
    symbolizer_free(&symbolizer);
    replay_close(replay);
}

static void print_bytes(const struct result *result, const char *label, enum metric metric)
{
    if (result->figures[metric].is_known)
        printf("%-18s%12s\n", label, text_bytes(result_count(result, metric)).text);
}

static void print_summary(const struct result *result, const struct outcome *outcome)
{
    const struct trace_stats *stats = &outcome->totals.trace;
    print_name(result->name, 0);
    printf("\n%s samples (%.1f%% symbolized), %s forks, %s mmaps, %s inherited maps\n\n",
           text_count(stats->samples).text, percent_of(outcome->symbolized_samples, stats->samples),
           text_count(stats->forks).text, text_count(stats->mmaps).text,
           text_count(outcome->totals.inherited_maps).text);
    print_bytes(result, "peak heap", METRIC_peak_heap_bytes);
    for (size_t kind = 0; kind < HEAP_KINDS; kind++)
        if (outcome->heap.at_peak_by_kind[kind])
            printf("  %-16s%12s\n", heap_kind_names[kind],
                   text_bytes(outcome->heap.at_peak_by_kind[kind]).text);
    printf("%-18s%12s  threads and maps, at their own peak\n", "peak model",
           text_bytes(outcome->heap.peak_model_bytes).text);
    print_bytes(result, "held by allocator", METRIC_allocator_held_bytes);
    print_bytes(result, "peak RSS", METRIC_peak_rss_bytes);
    printf("%-18s%12s\n", "allocations", text_count(outcome->heap.allocations).text);
    printf("%-18s%10.3f s\n", "time", result->figures[METRIC_wall_seconds].value);
}

static int run(const struct arguments *arguments)
{
    const char *trace = arguments->operands.items[0];
    struct trace_input input;
    struct job job = {&input, option_strategy(arguments, "perf"),
                      .allocator = option_allocator(arguments)};
    job.rows_keep_maps = option_flag(arguments, "rows-keep-maps");
    uint64_t runs = option_number(arguments, "runs", 1, 1, RUNS_MAX);
    input = option_input(arguments, trace);
    if (option_flag(arguments, "samples")) {
        if (option_flag(arguments, "json"))
            die_of_usage(arguments, "--samples and --json do not go together");
        print_samples(&input, job.strategy);
        return EXIT_SUCCESS;
    }

    struct path prefix = heapprofile_prefix();
    struct study study;
    struct outcome survey;
    struct error error;
    must((!*prefix.text && runs == 1) || input_make_rereadable(&input, &error), &error);
    present_open(&study, arguments, NULL);
    const struct result *result =
        replays_measure(&study, input_label(trace).text, &job, runs, &survey, &error);
    must(result, &error);
    warn_about_replay(trace, &survey.totals, &survey.mismatches);
    must(!*prefix.text || heapprofile_take(&job, &survey, prefix.text, &error), &error);
    if (option_flag(arguments, "json")) {
        present_close(&study, arguments);
        return EXIT_SUCCESS;
    }
    print_summary(result, &survey);
    study_close(&study);
    return EXIT_SUCCESS;
}

const struct command replay_command = {
    .name = "replay",
    .operands = "TRACE",
    .fewest_operands = 1,
    .most_operands = 1,
    .summary = "measure one strategy on a trace, or list its samples",
    .description =
        "Replays TRACE (a file, a directory, or - for standard input) in a fresh process\n"
        "and reports its memory. With HEAPPROFILE=PREFIX in the environment it also\n"
        "writes one gperftools dump, at the peak.",
    .example = "mapbench replay perf.data --strategy shared --allocator jemalloc",
    .options =
        (const struct option[]){
            {"strategy", 0, "NAME", "(default: perf)", &strategies},
            OPTION_PLUGIN,
            {"allocator", 0, "NAME", "or the path of a library (default: glibc)", &allocators},
            {"runs", 'r', "N", "measured runs, whose median is shown (default: 1)"},
            {"rows-keep-maps", 0, NULL,
             "keep the maps of reused pids that perf report's rows would keep"},
            OPTION_JSON,
            {"samples", 0, NULL,
             "instead print time, pid, tid, comm, ip, DSO and symbol per sample"},
            OPTIONS_FOR_SYMBOLS,
            OPTION_PARAMETERS,
            {0},
        },
    .run = run,
};
