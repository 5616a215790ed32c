#include "analysis/filter.h"
#include "cli/commands.h"
#include "cli/job.h"
#include "symbols/demangle.h"

#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

static void print_sample(const struct replay *replay, struct symbolizer *symbolizer)
{
    const struct event *event = &replay->event;
    struct location location = replay_locate(replay);
    const char *symbol = symbolizer_name(symbolizer, location);
    struct short_text placeholder;
    struct demangled buffer;
    printf("%" PRIu64 "\t%" PRId32 "\t%" PRId32 "\t", event->time_ns, event->pid, event->tid);
    print_name(thread_name(replay->thread, &placeholder), 0);
    printf("\t%" PRIx64 "\t", event->sample.ip);
    print_name(location.dso ? dso_script_name(location.dso) : UNKNOWN_NAME, 0);
    putchar('\t');
    print_name(symbol ? demangle(symbol, &buffer) : UNKNOWN_NAME, 0);
    putchar('\n');
}

static void print_samples(const struct trace_input *input, const struct strategy *strategy)
{
    struct error error;
    struct replay replay;
    struct symbolizer symbolizer;
    struct symbol_options options = trace_symbol_options(input);
    must(replay_open(&replay, input->path.text, strategy, &error), &error);
    symbolizer_init(&symbolizer, &options, &replay);
    enum step step;
    while ((step = replay_next(&replay, &error)) == STEP_ITEM && !ferror(stdout))
        for (struct hit hit; replay_next_hit(&replay, &hit);)
            print_sample(&replay, &symbolizer);
    must(step != STEP_ERROR, &error);
    warn_about_trace(input->path.text, reader_stats(replay.reader),
                     replay.machine.reaper.forgotten_samples, &symbolizer.mismatches);
    symbolizer_free(&symbolizer);
    replay_close(&replay);
}

static void print_bytes(const json_t *metrics, const char *label, const char *metric)
{
    const json_t *value = json_object_get(metrics, metric);
    if (value)
        printf("%-18s%12s\n", label, text_bytes((uint64_t)json_integer_value(value)).text);
}

static void print_summary(const json_t *result, const struct outcome *outcome)
{
    const json_t *metrics = json_object_get(result, "metrics");
    const struct trace_stats *stats = &outcome->stats;
    printf("%s\n%s samples (%.1f%% symbolized), %s forks, %s mmaps, %s inherited maps\n\n",
           json_string_value(json_object_get(result, "name")), text_count(stats->samples).text,
           percent_of(outcome->symbolized_samples, stats->samples), text_count(stats->forks).text,
           text_count(stats->mmaps).text, text_count(outcome->inherited_maps).text);
    print_bytes(metrics, "peak heap", "peak_heap_bytes");
    for (size_t kind = 0; kind < HEAP_KINDS; kind++)
        if (outcome->heap.at_peak_by_kind[kind])
            printf("  %-16s%12s\n", heap_kind_names[kind],
                   text_bytes(outcome->heap.at_peak_by_kind[kind]).text);
    printf("%-18s%12s  threads and maps, at their own peak\n", "peak model",
           text_bytes(outcome->heap.peak_model_bytes).text);
    print_bytes(metrics, "held by allocator", "allocator_held_bytes");
    print_bytes(metrics, "peak RSS", "peak_rss_bytes");
    printf("%-18s%12s\n", "allocations", text_count(outcome->heap.allocations).text);
    printf("%-18s%10.3f s\n", "time", json_number_value(json_object_get(metrics, "wall_seconds")));
}

/* The prefix in HEAPPROFILE, or "". */
static struct path profile_prefix(void)
{
    const char *variable = getenv("HEAPPROFILE");
    struct path prefix = path_of("%s", variable ? variable : "");
    /* If the user preloaded tcmalloc too, it has marked the variable by setting the top bit of its
     * first byte, and at exit would write a dump of this process over the worker's. */
    uint64_t held;
    if (tcmalloc_allocator.held(&held)) {
        prefix.text[0] &= 0x7f;
        tcmalloc_allocator.profiler->stop();
    }
    return prefix;
}

static void profile(const struct job *job, const struct outcome *survey, const char *prefix)
{
    /* As gperftools would: pprof adds up every dump that a glob finds. */
    for (int number = 1; unlink(path_of("%s.%04d.heap", prefix, number).text) == 0; number++)
        ;
    struct job profiled = job_new(&job->input, strategy_named(job->strategy), &tcmalloc_allocator);
    struct path dump = path_of("%s.0001.heap", prefix);
    uint64_t total = job_profile(&profiled, survey, dump.text, prefix);
    note("the peak is the dump %s (%s), taken in a run of its own", dump.text,
         text_bytes(total).text);
    note("open it with: google-pprof --text %s %s", worker_program().text, dump.text);
}

static int run(const struct arguments *arguments)
{
    const char *trace = arguments->operands.items[0];
    struct trace_input input = trace_input_for(arguments, trace);
    const struct strategy *strategy = option_strategy(arguments, STRATEGY_REFERENCE);
    const struct allocator *allocator = option_allocator(arguments);
    uint64_t runs = option_number(arguments, "runs", 1, 1, RUNS_MAX);
    if (option_flag(arguments, "samples")) {
        if (option_flag(arguments, "json"))
            die_of_usage(arguments, "--samples and --json do not go together");
        print_samples(&input, strategy);
        return EXIT_SUCCESS;
    }

    struct path prefix = profile_prefix();
    if (*prefix.text || runs > 1)
        trace_make_rereadable(&input);
    struct job job = job_new(&input, strategy, allocator);
    struct outcome survey;
    json_t *results = results_for(arguments);
    json_t *result = job_measure(results, trace_label(trace).text, &job, runs, &survey);
    warn_about_trace(trace, &survey.stats, survey.forgotten_samples, &survey.mismatches);
    if (*prefix.text)
        profile(&job, &survey, prefix.text);
    if (option_flag(arguments, "json"))
        results_print(results, stdout);
    else
        print_summary(result, &survey);
    json_decref(results);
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
            {"strategy", 0, "NAME", "clone, perf, shared, skip-exec or lean (default: perf)"},
            {"allocator", 0, "NAME", "glibc, tcmalloc, jemalloc or mimalloc (default: glibc)"},
            {"runs", 'r', "N", "measured runs, whose median is shown (default: 1)"},
            OPTION_JSON,
            {"samples", 0, NULL,
             "instead print time, pid, tid, comm, ip, DSO and symbol per sample"},
            OPTIONS_FOR_SYMBOLS,
            {0},
        },
    .run = run,
};
