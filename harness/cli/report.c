#include "analysis/stacks.h"
#include "cli/commands.h"
#include "cli/report_rows.h"
#include "cli/traces.h"

#include <inttypes.h>
#include <stdlib.h>

enum {
    EVENTS_PER_PROGRESS = 1 << 14
};

struct report {
    const struct arguments *arguments;
    struct replay replay;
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
    replay_close(&report->replay);
}

/* False if the replay lost hope. */
static bool read_trace(struct report *report, const struct histogram_options *options)
{
    if (option_flag(report->arguments, "folded"))
        report->stacks = stacks_new(&options->filter);
    else
        report->histogram = histogram_new(options);

    struct replay *replay = &report->replay;
    struct error error;
    enum step step;
    for (uint64_t events = 1; (step = replay_next(replay, &error)) == STEP_ITEM; events++) {
        report->has_user_stacks |= replay_at_sample(replay) && replay->event.sample.has_user_stack;
        if (report->stacks)
            stacks_add(report->stacks, replay);
        else
            must(histogram_add(report->histogram, replay, &error), &error);
        if (replay_lost_hope(replay))
            return false;
        if (events % EVENTS_PER_PROGRESS)
            continue;
        double done = reader_progress(replay->reader);
        if (done >= 0)
            progress("Counting samples: %.0f%%", 100 * done);
        else
            progress("Counting samples: %s records",
                     text_count(reader_stats(replay->reader)->records).text);
    }
    must(step == STEP_END, &error);
    progress("Loading symbols");
    return true;
}

static const struct attrs *attrs_of(const struct report *report)
{
    return &reader_header(report->replay.reader)->attrs;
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
        warn(reader_stats(report->replay.reader)->samples ? "no sample passes the filters"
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

static int run(const struct arguments *arguments)
{
    static const struct choices keys = {"sort key",
                                        SORT_KEYS,
                                        {[SORT_COMM] = "comm",
                                         [SORT_PID] = "pid",
                                         [SORT_TID] = "tid",
                                         [SORT_DSO] = "dso",
                                         [SORT_SYM] = "sym"},
                                        {[SORT_SYM] = "symbol"}};
    struct rows_format format = {
        .keys = choose_many(arguments, "sort", &keys, "comm,dso,sym"),
        .percent_limit = option_real(arguments, "percent-limit", 0, 100),
        .as_tsv = option_flag(arguments, "tsv"),
    };
    struct histogram_options options = {
        .filter = {option_text(arguments, "comms", NULL), option_text(arguments, "dsos", NULL)}};
    for (size_t key = 0; key < SORT_KEYS; key++)
        options.by[key] = chosen_has(&format.keys, key);
    bool folds = option_flag(arguments, "folded");
    if (folds && (format.as_tsv || option_flag(arguments, "sort") ||
                  option_flag(arguments, "percent-limit")))
        die_of_usage(arguments, "--folded does not go with --tsv, --sort or --percent-limit");

    struct trace_input input = trace_input_for(arguments, arguments->operands.items[0]);
    struct symbol_options symbol_options = trace_symbol_options(&input);
    static char output_buffer[1 << 16];
    setvbuf(stdout, output_buffer, _IOFBF, sizeof output_buffer);
    struct report report = {.arguments = arguments};
    struct error error;
    const struct strategy *strategy = option_strategy(arguments, STRATEGY_LEAN);
    progress("Counting samples");
    must(replay_open_hopefully(&report.replay, input.path.text, strategy, &error), &error);
    while (!read_trace(&report, &options)) {
        report_free(&report);
        progress("Counting samples again, in strict order");
        must(replay_open(&report.replay, input.path.text, strategy, &error), &error);
    }
    symbolizer_init(&report.symbolizer, &symbol_options, &report.replay);
    check_event_exists(&report);
    if (folds)
        print_stacks(&report);
    else
        print_histogram(&report, &format);

    fflush(stdout);
    progress_clear();
    const struct trace_stats *stats = reader_stats(report.replay.reader);
    warn_about_trace(input.path.text, stats, report.replay.machine.reaper.forgotten_samples,
                     &report.symbolizer.mismatches);
    if (report.has_user_stacks)
        warn("this trace's call stacks need DWARF unwinding, which mapbench does not do: %s",
             folds ? "their user frames are missing; record with --call-graph fp"
                   : "only the sampled function is counted");
    if (stats->has_aux_data)
        warn("this trace has AUX data, such as Intel PT, which mapbench does not decode into "
             "samples");
    report_free(&report);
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
            {"sort", 's', "KEY,...", "columns: comm, pid, tid, dso, sym (default: comm,dso,sym)"},
            {"percent-limit", 0, "PERCENT", "hide rows below this share"},
            {"comms", 'c', "NAME,...", "show only these commands"},
            {"dsos", 'd', "NAME,...", "show only these DSOs, by file name or path"},
            {"event", 'e', "NAME", "show only this event"},
            {"tsv", 0, NULL, "print event, samples, period and the sort keys, without a header"},
            {"folded", 0, NULL, "print call stacks and their sample counts, for flame graphs"},
            {"strategy", 0, "NAME", "clone, perf, shared, skip-exec or lean (default: lean)"},
            OPTIONS_FOR_SYMBOLS,
            {0},
        },
    .run = run,
};
