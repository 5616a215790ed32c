#include "analysis/stacks.h"
#include "analysis/warnings.h"
#include "cli/commands.h"
#include "cli/report_rows.h"

#include <inttypes.h>
#include <stdlib.h>

enum {
    EVENTS_PER_PROGRESS = 1 << 14
};

struct report {
    const struct arguments *arguments;
    struct replay *replay;
    struct symbolizer symbolizer;
    struct histogram *histogram; /* one of these two */
    struct stacks *stacks;
    bool has_user_stacks;
};

static void report_free(struct report *report)
{
    stacks_free(report->stacks);
    histogram_free(report->histogram);
    symbolizer_free(&report->symbolizer);
    replay_close(report->replay);
}

static void start_counting(struct report *report, const struct histogram_options *options)
{
    stacks_free(report->stacks);
    histogram_free(report->histogram);
    if (option_flag(report->arguments, "folded"))
        report->stacks = stacks_new(report->replay, &options->filter);
    else
        report->histogram = histogram_new(options);
}

static void read_trace(struct report *report, const struct histogram_options *options)
{
    struct error error;
    start_counting(report, options);
    for (const struct batch *batch; (batch = replay_next(report->replay, &error));) {
        if (batch->starts_over)
            start_counting(report, options);
        report->has_user_stacks |=
            batch->event->kind == EVENT_SAMPLE && batch->event->sample.has_user_stack;
        if (report->stacks)
            stacks_add(report->stacks, batch);
        else
            must(histogram_add(report->histogram, batch, &error), &error);
    }
    must(!error.kind, &error);
    progress("Loading symbols");
}

static const struct attrs *attrs_of(const struct report *report)
{
    return &replay_header(report->replay)->attrs;
}

static bool has_event_named(const struct report *report, const char *name)
{
    array_for_each(const struct attr, attr, &attrs_of(report)->list) {
        if (same_text(attr->name, name))
            return true;
    }
    return false;
}

static bool is_selected(const struct report *report, size_t attr)
{
    const char *wanted = option_text(report->arguments, "event", NULL);
    const char *name = attrs_of(report)->list.items[attr].name;
    /* perf adds modifiers of its own, such as :u for a user without privilege. */
    return !wanted || same_text(name, wanted) ||
           (starts_with(name, wanted) && name[strlen(wanted)] == ':' &&
            !has_event_named(report, wanted));
}

static void check_event_exists(const struct report *report)
{
    char names[400] = "";
    for (size_t attr = 0; attr < attrs_of(report)->list.count; attr++) {
        if (is_selected(report, attr))
            return;
        text_append(names, sizeof names, "%s%s", attr ? ", " : "",
                    attrs_of(report)->list.items[attr].name);
    }
    if (option_flag(report->arguments, "event"))
        die_with(ERROR_INPUT, "unknown event '%s'; the trace has %s",
                 option_text(report->arguments, "event", ""), names);
}

static void print_histogram(struct report *report, const struct rows_format *format)
{
    size_t count = histogram_finish(report->histogram, &report->symbolizer);
    progress_clear();
    for (size_t first = 0, end = 0; first < count; first = end) {
        uint32_t attr = histogram_row(report->histogram, first).attr;
        while (end < count && histogram_row(report->histogram, end).attr == attr)
            end++;
        if (is_selected(report, attr))
            print_rows(report->histogram, first, end, attrs_of(report)->list.items[attr].name,
                       format);
    }
    if (!count)
        warn(replay_totals(report->replay).trace.samples ? "no sample passes the filters"
                                                         : "the trace has no samples");
}

static void print_stack(const char *const *frames, size_t depth, uint64_t samples)
{
    progress_clear();
    for (size_t i = 0; i < depth; i++) {
        fputs(i ? ";" : "", stdout);
        text_write_name(stdout, frames[i], ";");
    }
    printf(" %" PRIu64 "\n", samples);
}

/* A flame graph of two events would add up unlike things. */
static void print_stacks(struct report *report)
{
    const struct attrs *attrs = attrs_of(report);
    const struct attr *chosen = NULL;
    for (uint32_t attr = 0; attr < attrs->list.count; attr++) {
        if (!is_selected(report, attr) || !stacks_samples(report->stacks, attr))
            continue;
        if (chosen) {
            warn("folding only the event %s, not %s; choose with --event", chosen->name,
                 attrs->list.items[attr].name);
            continue;
        }
        chosen = &attrs->list.items[attr];
        stacks_finish(report->stacks, &report->symbolizer, attr, print_stack);
    }
    if (!chosen)
        warn("the trace has no samples");
    else if (!(chosen->sample_type & SAMPLE_CALLCHAIN))
        warn("the trace has no callchains, so each stack is one frame; record with -g");
}

static const void *sort_alias(const char *word)
{
    return same_text(word, "symbol") ? &sort_columns[SORT_SYM] : NULL;
}

static int run(const struct arguments *arguments)
{
    struct rows_format format = {
        .keys = option_choices_or(arguments, "sort", "comm,dso,sym", sort_alias),
        .percent_limit = option_real(arguments, "percent-limit", 0, 100),
        .as_tsv = option_flag(arguments, "tsv"),
    };
    struct histogram_options options = {
        .filter = {option_words(arguments, "comms"), option_words(arguments, "dsos")}};
    for (size_t key = 0; key < SORT_KEYS; key++)
        options.by[key] = choices_have(&format.keys, &sort_columns[key]);
    bool folds = option_flag(arguments, "folded");
    if (folds && (format.as_tsv || option_flag(arguments, "sort") ||
                  option_flag(arguments, "percent-limit")))
        die_of_usage(arguments, "--folded does not go with --tsv, --sort or --percent-limit");

    struct trace_input input = option_input(arguments, arguments->operands.items[0]);
    struct symbol_options symbol_options = input_symbol_options(&input);
    static char output_buffer[1 << 16];
    setvbuf(stdout, output_buffer, _IOFBF, sizeof output_buffer);
    struct report report = {.arguments = arguments};
    struct error error;
    const struct strategy *strategy = option_strategy(arguments, "lean");
    progress("Counting samples");
    report.replay = replay_open(input.path.text, strategy, REPLAY_COUNTS, &error);
    must(report.replay, &error);
    read_trace(&report, &options);
    symbolizer_init(&report.symbolizer, &symbol_options, report.replay);
    check_event_exists(&report);
    if (folds)
        print_stacks(&report);
    else
        print_histogram(&report, &format);

    fflush(stdout);
    progress_clear();
    struct replay_totals totals = replay_totals(report.replay);
    warn_about_replay(input.path.text, &totals, &report.symbolizer.mismatches);
    if (report.has_user_stacks)
        warn("this trace's call stacks need DWARF unwinding, which mapbench does not do: %s",
             folds ? "their user frames are missing; record with --call-graph fp"
                   : "only the sampled function is counted");
    if (totals.trace.has_aux_data)
        warn("this trace has AUX data, such as Intel PT, which mapbench does not decode into "
             "samples");
    report_free(&report);
    words_free(&options.filter.comms);
    words_free(&options.filter.dsos);
    choices_free(&format.keys);
    return EXIT_SUCCESS;
}

const struct command report_command = {
    .name = "report",
    .operands = "TRACE",
    .fewest_operands = 1,
    .most_operands = 1,
    .summary = "print perf's sample histogram, in a fraction of its memory",
    .description =
        "Prints the histogram of 'perf report --stdio -n --no-children' for each event.\n"
        "Percentages are of all the event's samples, whatever the filters hide.",
    .example = "mapbench report perf.data --sort dso,sym --percent-limit 1",
    .options =
        (const struct option[]){
            {"sort", 's', "KEY,...", "the columns (default: comm,dso,sym)", &sort_keys},
            {"percent-limit", 0, "PERCENT", "hide rows below this share"},
            {"comms", 'c', "NAME,...", "show only these commands"},
            {"dsos", 'd', "NAME,...", "show only these DSOs, by file name or path"},
            {"event", 'e', "NAME", "show only this event"},
            {"tsv", 0, NULL, "print event, samples, period and the sort keys, without a header"},
            {"folded", 0, NULL, "print call stacks and their sample counts, for flame graphs"},
            {"strategy", 0, "NAME", "(default: lean)", &strategies},
            OPTION_PLUGIN,
            OPTIONS_FOR_SYMBOLS,
            {0},
        },
    .run = run,
};
