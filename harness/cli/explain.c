#include "cli/commands.h"
#include "cli/present.h"
#include "explain/explanation.h"
#include "replay/warnings.h"

#include <stdlib.h>

/* What each cost is called, and what else helps when it is the largest. */
static const struct {
    const char *label, *advice;
} costs[COSTS] = {
    [COST_INHERITED_MAPS] = {"inherited maps"},
    [COST_OWN_MAPS] = {"own maps", "record without -d, which adds every data mapping"},
    [COST_THREADS] = {"threads", "record fewer processes: perf report keeps every dead thread"},
    [COST_DSOS] = {"DSOs", "record for less time, or fewer processes"},
    [COST_SYMBOLS] = {"symbols",
                      "'perf report --sort comm,dso --symfs EMPTY_FOLDER' loads no symbols"},
    [COST_BUFFERS] = {"library buffers"},
    [COST_HISTOGRAM] = {"histogram", "install debug symbols, since each address without a symbol "
                                     "is a row; or --sort comm,dso"},
    [COST_CALLER_ROWS] = {"callers' rows"},
    [COST_CALL_GRAPHS] = {"call graphs"},
    [COST_QUEUE] = {"ordering queue"},
};

static void print_reason(const struct census *census, enum cost cost)
{
    const struct chain_counts *all = &census->inlined_chains[VIEW_DEFAULT],
                              *own = &census->chains[VIEW_FLAT];
    const struct {
        const char *format;
        uint64_t first, second;
    } reasons[COSTS] = {
        [COST_INHERITED_MAPS] = {"%s", census->inherited_maps},
        [COST_OWN_MAPS] = {"%s", census->maps - census->inherited_maps},
        [COST_THREADS] = {"%s, of which %s dead", census->threads, census->exited_threads},
        [COST_DSOS] = {"%s", census->dsos},
        [COST_SYMBOLS] = {"%s", census->symbols},
        [COST_BUFFERS] = {"libelf's and libdw's, at the peak"},
        [COST_HISTOGRAM] = {"%s rows, %s without a symbol", own->rows, own->unresolved_rows},
        [COST_CALLER_ROWS] = {"%s, %s without a symbol", all->rows - own->rows,
                              all->unresolved_rows - own->unresolved_rows},
        [COST_CALL_GRAPHS] = {"%s frames in %s nodes", all->frames, all->nodes},
        [COST_QUEUE] = {"%s records at once", census->totals.trace.peak_queued_records},
    };
    if (cost == COST_HISTOGRAM && census->payloads) {
        printf("%s rows, one for each distinct payload\n", text_count(census->payloads).text);
        return;
    }
    printf(reasons[cost].format, text_count(reasons[cost].first).text,
           text_count(reasons[cost].second).text);
    putchar('\n');
}

static void print_costs(const struct explanation *explanation)
{
    const struct forecast *forecasts = explanation->forecasts, *end = forecasts + PERF_GENERATIONS;
    printf("%-18s%11s%11s%11s%11s  for\n", "perf report needs", "perf 6.1", "perf 6.12", "perf 7.3",
           "patched");
    for (enum cost cost = 0; cost < COSTS; cost++) {
        if ((cost == COST_CALLER_ROWS || cost == COST_CALL_GRAPHS) &&
            !explanation->census.totals.has_callchains)
            continue;
        printf("  %-16s", costs[cost].label);
        for (const struct forecast *forecast = forecasts; forecast < end; forecast++)
            printf("%11s", text_bytes(forecast->bytes[cost]).text);
        printf("  ");
        print_reason(&explanation->census, cost);
    }
    printf("%-18s", "peak heap");
    for (const struct forecast *forecast = forecasts; forecast < end; forecast++)
        printf("%11s", text_bytes(forecast->total).text);
    puts(forecasts->missing ? "  at least" : "");
    printf("%-18s%33s  counts in RSS, not in the heap\n", "mapped file",
           text_bytes(explanation_mapped_bytes(explanation)).text);
}

static void print_culprits(const struct census *census)
{
    puts(census->parents[0].count ? "\nParents whose forks copy most:" : "\nNo fork copies a map.");
    for (const struct culprit *parent = census->parents;
         parent < census->parents + CENSUS_TOP && parent->count; parent++) {
        printf("  %11s maps in %7s forks  ", text_count(parent->weight).text,
               text_count(parent->count).text);
        print_name(parent->name, 0);
        putchar('\n');
    }
    puts(census->binaries[0].count ? "Binaries whose symbols cost most:"
                                   : "No symbols were found here.");
    for (const struct culprit *binary = census->binaries;
         binary < census->binaries + CENSUS_TOP && binary->count; binary++) {
        printf("  %11s for %9s symbols  ", text_bytes(binary->weight).text,
               text_count(binary->count).text);
        print_name(binary->name, 0);
        putchar('\n');
    }
}

static void print_verdict(const struct explanation *explanation)
{
    const struct forecast *forecast = &explanation->forecasts[explanation->chosen];
    const char *version = perf_generation_names[explanation->chosen];
    enum cost largest = explanation->largest;
    double forks = percent_of(forecast->bytes[COST_INHERITED_MAPS], forecast->total);
    if (!forecast->has_verdict)
        printf("\nperf %s needs at least %s. No verdict: the largest part may be\n%s, which cannot "
               "be predicted.\n",
               version, text_bytes(forecast->total).text, forecast->missing);
    else if (largest != COST_INHERITED_MAPS)
        printf("\nForks are not the cause: their maps are %.0f%% of perf %s's heap, against %.0f%% "
               "for the %s.\n",
               forks, version, percent_of(forecast->bytes[largest], forecast->total),
               costs[largest].label);
    else
        printf("\nForks are %s: their maps are %.0f%% of perf %s's heap.\n",
               forks >= 50 ? "the cause" : "the largest cause of several", forks, version);
}

static void print_remedies(const struct explanation *explanation)
{
    printf("\nRemedies for perf %s, by their peak heap:\n",
           perf_generation_names[explanation->chosen]);
    for (size_t i = 0; i < explanation->remedy_count; i++) {
        const struct remedy *remedy = &explanation->remedies[i];
        printf("  %2s%10s  %-44s gives up %s\n", remedy->is_lower_bound ? ">=" : "",
               text_bytes(remedy->bytes).text, remedy->command, remedy->gives_up);
    }
    puts("'make install-perf' in mapbench's source installs the patched perf, as leanperf.");
    const char *advice = costs[explanation->largest].advice;
    if (advice && !explanation->census.payloads &&
        explanation->forecasts[explanation->chosen].has_verdict)
        printf("Or: %s.\n", advice);
    const char *missing = explanation->forecasts[explanation->chosen].missing;
    printf("Not predicted: perf's code, allocator overhead%s%s%s.\n", missing ? ", " : "",
           missing ? missing : "",
           explanation->census.mismatches.count
               ? ", and the symbols of binaries that differ from the recorded ones"
               : "");
}

static int run(const struct arguments *arguments)
{
    struct trace_input input = option_input(arguments, arguments->operands.items[0]);
    struct explanation explanation;
    const struct census *census = &explanation.census;
    struct error error;
    progress("Reading the trace");
    must(explanation_make(&explanation, &input, option_text(arguments, "perf-version", NULL),
                          &error),
         &error);
    progress_clear();
    warn_about_replay(input.path.text, &census->totals, &census->mismatches);
    if (option_flag(arguments, "json")) {
        struct study study;
        present_open(&study, arguments, NULL);
        explanation_record(&explanation, &input, &study.results);
        present_close(&study, arguments);
    } else {
        printf("%s samples, %s forks, %s mmaps\n\n", text_count(census->totals.trace.samples).text,
               text_count(census->totals.trace.forks).text,
               text_count(census->totals.trace.mmaps).text);
        print_costs(&explanation);
        print_culprits(census);
        print_verdict(&explanation);
        print_remedies(&explanation);
    }
    explanation_free(&explanation);
    return EXIT_SUCCESS;
}

const struct command explain_command = {
    .name = "explain",
    .operands = "TRACE",
    .fewest_operands = 1,
    .most_operands = 1,
    .summary = "say what perf report's memory will go to, and what helps",
    .description =
        "Predicts the peak heap of 'perf report --stdio' for perf 6.1, 6.12, 7.3 and 7.3 with\n"
        "mapbench's patches, from counts and the sizes of perf's structures.\n"
        "It ranks the remedies.",
    .example = "mapbench explain perf.data",
    .options =
        (const struct option[]){
            {"perf-version", .value = "VERSION",
             .help = "whom the verdict is for (default: the installed perf, or else 7.3)"},
            OPTION_JSON,
            OPTIONS_FOR_SYMBOLS,
            {0}},
    .run = run,
};
