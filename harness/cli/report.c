#include "cli/commands.h"
#include "cli/report_graph.h"
#include "replay/warnings.h"
#include "report/histogram.h"
#include "stacks/folded.h"
#include "stacks/proto.h"

#include <stdlib.h>

static bool is_selected(const struct report_request *request, const struct attrs *attrs,
                        size_t attr)
{
    const char *wanted = option_text(request->arguments, "event", NULL);
    return !wanted || attrs_is_called(attrs, attr, wanted);
}

static void check_events(const struct report_request *request, const struct attrs *attrs)
{
    char names[400] = "";
    bool has_event = !option_flag(request->arguments, "event"), has_cpu = false;
    for (size_t attr = 0; attr < attrs->list.count; attr++) {
        has_event |= is_selected(request, attrs, attr);
        has_cpu |= attrs->list.items[attr].cpu_at >= 0;
        text_append(names, sizeof names, "%s%s", attr ? ", " : "", attrs->list.items[attr].name);
    }
    if (!has_event)
        die_with(ERROR_INPUT, "unknown event '%s'; the trace has %s",
                 option_text(request->arguments, "event", ""), names);
    if (request->options.by[SORT_CPU] && !has_cpu)
        warn("the samples do not say which CPU they are from; record with --sample-cpu");
}

static void print_all_rows(const struct report_request *request, const struct replay *replay,
                           const struct row_source *source)
{
    const struct attrs *attrs = &replay_header(replay)->attrs;
    progress_clear();
    for (size_t first = 0, end; first < source->count; first = end) {
        uint32_t attr = source->row_at(source->context, first).attr;
        end = rows_of_event(source, first);
        if (is_selected(request, attrs, attr))
            print_rows(source, first, end, attrs->list.items[attr].name, &request->format);
    }
    if (!source->count)
        warn(replay_totals(replay).trace.samples ? "no sample passes the filters"
                                                 : "the trace has no samples");
}

static void warn_at_the_end(const struct report_request *request, const struct replay *replay,
                            const struct mismatches *mismatches, bool shows_stacks)
{
    struct replay_totals totals = replay_totals(replay);
    fflush(stdout);
    progress_clear();
    warn_about_replay(request->trace, &totals, mismatches);
    warn_about_stacks(&totals, shows_stacks);
}

static struct row histogram_row_at(const void *histogram, size_t position)
{
    return histogram_row(histogram, position);
}

static struct event_total histogram_total_of(const void *histogram, uint32_t attr)
{
    return histogram_total(histogram, attr);
}

static void report_histogram(const struct report_request *request,
                             const struct sample_tree_options *source)
{
    struct error error;
    struct replay *replay = replay_open(source->trace, source->strategy, REPLAY_COUNTS, &error);
    struct histogram *histogram = histogram_new(&request->options);
    must(replay && histogram_add_all(histogram, replay, &error), &error);
    check_events(request, &replay_header(replay)->attrs);
    progress("Loading symbols");
    struct symbolizer symbolizer = replay_symbolizer(replay, &source->symbols);
    size_t count = histogram_finish(histogram, &symbolizer);
    print_all_rows(
        request, replay,
        &(struct row_source){histogram, count, histogram_row_at, histogram_total_of, NULL});
    warn_at_the_end(request, replay, &symbolizer.mismatches, false);
    histogram_free(histogram);
    symbolizer_free(&symbolizer);
    replay_close(replay);
}

static void report_inclusive(const struct report_request *request,
                             struct sample_tree_options options)
{
    struct error error;
    struct sample_tree samples;
    const bool *by = request->options.by;
    options.keeps_addresses = options.naming.marks_inlines = true;
    options.naming.detail = !by[SORT_SRCLINE] ? DETAIL_FUNCTION
                            : by[SORT_SYM]    ? DETAIL_SOURCE_LINE
                                              : DETAIL_SOURCE_LINE_ALONE;
    options.rare_percent = request->graph ? request->graph_percent_limit : 100;
    must(sample_tree_survey(&samples, &options, &error), &error);
    check_events(request, &replay_header(samples.replay)->attrs);
    must(sample_tree_build(&samples, &error), &error);
    struct graph_rows rows = {request, inclusive_new(&samples, request->format.is_inclusive)};
    struct row_source source = graph_row_source(&rows);
    print_all_rows(request, samples.replay, &source);
    warn_at_the_end(request, samples.replay, &samples.mismatches, true);
    inclusive_free(&rows.inclusive);
    sample_tree_free(&samples);
}

/* A flame graph of two events would add up unlike things. */
static uint32_t first_event(const struct report_request *request, const struct sample_tree *samples)
{
    const struct attrs *attrs = &replay_header(samples->replay)->attrs;
    uint32_t chosen = NOT_COUNTED;
    for (uint32_t attr = 0; attr < samples->totals.count; attr++) {
        if (!is_selected(request, attrs, attr) || !samples->totals.items[attr].samples)
            continue;
        if (chosen == NOT_COUNTED)
            chosen = attr;
        else if (request->folds && !attrs_are_twins(attrs, chosen, attr))
            warn("folding only the event %s, not %s; choose with --event",
                 attrs->list.items[chosen].name, attrs->list.items[attr].name);
    }
    if (chosen == NOT_COUNTED)
        warn("the trace has no samples");
    return chosen == NOT_COUNTED ? 0 : chosen;
}

static void report_stacks(const struct report_request *request, struct sample_tree_options options)
{
    struct error error;
    struct sample_tree samples;
    options.report = (struct report_options){{[SORT_COMM] = true}, request->options.filter};
    options.naming.detail = request->pprof ? DETAIL_LINE : DETAIL_FUNCTION;
    must(sample_tree_survey(&samples, &options, &error), &error);
    check_events(request, &replay_header(samples.replay)->attrs);
    sample_tree_split_events(&samples, first_event(request, &samples),
                             option_text(request->arguments, "event", NULL));
    must(sample_tree_build(&samples, &error), &error);
    progress_clear();
    must(!request->pprof || proto_save(&samples.tree, request->pprof, &error), &error);
    if (request->folds)
        folded_write(&samples.tree, stdout);
    warn_at_the_end(request, samples.replay, &samples.mismatches, true);
    sample_tree_free(&samples);
}

static int run(const struct arguments *arguments)
{
    static char output_buffer[1 << 16];
    struct report_request request = report_request_read(arguments);
    const struct strategy *strategy = option_strategy(arguments, "lean");
    struct trace_input input = option_input(arguments, request.trace);
    bool has_stacks = request.folds || request.pprof,
         has_tree = request.format.is_inclusive || request.graph;
    struct error error;
    must(!(has_stacks || has_tree) || input_make_rereadable(&input, &error), &error);
    struct sample_tree_options options = {input.path.text,
                                          strategy,
                                          input_symbol_options(&input),
                                          request.options,
                                          .max_stack = request.max_stack,
                                          .naming.has_inlines =
                                              !option_flag(arguments, "no-inline")};
    setvbuf(stdout, output_buffer, _IOFBF, sizeof output_buffer);
    if (has_stacks)
        report_stacks(&request, options);
    if (has_tree)
        report_inclusive(&request, options);
    else if (!has_stacks || request.format.as_tsv)
        report_histogram(&request, &options);
    report_request_free(&request);
    return EXIT_SUCCESS;
}

const struct command report_command = {
    .name = "report",
    .operands = "[TRACE]",
    .most_operands = 1,
    .summary = "print perf's sample histogram, in a fraction of its memory",
    .description =
        "Prints the histogram of 'perf report --stdio -n --no-children' for each event of\n"
        "TRACE, by default perf.data. Percentages are of all the event's samples within\n"
        "--time, whatever the other filters hide.",
    .example = "mapbench report perf.data --children -g --percent-limit 1",
    .options =
        (const struct option[]){
            {"input", 'i', "TRACE", "the same as the operand"},
            {"sort", 's', "KEY,...", "the columns (default: comm,dso,sym)", &sort_keys},
            {"percent-limit", 0, "PERCENT", "hide rows below this share"},
            {"children", 0, NULL,
             "also give each row's share with all that it calls, and sort by that"},
            {"call-graph", 'g', "[FORM]",
             "below each row, print its callees (caller) or its callers (callee), down to a "
             "percentage: graph,0.5,caller",
             &graph_words},
            {"max-stack", 0, "N", "use only the innermost N frames of each call chain"},
            {"inline", 0, NULL,
             "give inlined functions frames of their own in call stacks (the default)"},
            {"no-inline", 0, NULL, "do not, and so read no debug information for them"},
            {"comms", 'c', "NAME,...", "show only these commands"},
            {"dsos", 'd', "NAME,...", "show only these DSOs, by file name or path"},
            {"symbols", 'S', "NAME,...", "show only these symbols"},
            {"pid", 0, "PID,...", "show only these processes"},
            {"tid", 0, "TID,...", "show only these threads"},
            {"time", 0, "START,STOP", "use only the samples between these times, in seconds"},
            {"event", 'e', "NAME", "show only this event"},
            {"tsv", 0, NULL,
             "print event, samples, period, the sort keys and any inclusive figures"},
            {"folded", 0, NULL, "print call stacks and their weights, for flame graphs"},
            {"pprof", 0, "FILE", "write the call stacks as a profile.proto, for pprof"},
            {"strategy", 0, "NAME", "(default: lean)", &strategies},
            OPTION_PLUGIN,
            OPTIONS_FOR_SYMBOLS,
            OPTION_PARAMETERS,
            {"stdio", 0, NULL, "as for perf; it changes nothing"},
            {"show-nr-samples", 'n', NULL, "likewise"},
            {"no-children", 0, NULL, "likewise"},
            {0},
        },
    .run = run,
};
