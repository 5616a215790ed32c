#include "analysis/forecast.h"
#include "analysis/warnings.h"
#include "cli/commands.h"
#include "cli/present.h"
#include "study/replays.h"

#include <stdlib.h>

/* What each cost is called, and what helps when it is the largest. */
static const struct {
    const char *label, *remedy;
} costs[COSTS] = {
    [COST_INHERITED_MAPS] = {"inherited maps",
                             "'mapbench slim' writes a file whose forks copy almost nothing."},
    [COST_OWN_MAPS] =
        {"own maps", "record without -d, which adds every data mapping, or record for less time."},
    [COST_THREADS] =
        {"threads",
         "record for less time, or fewer processes: perf report keeps every dead thread."},
    [COST_DSOS] = {"DSOs", "record for less time, or fewer processes."},
    [COST_SYMBOLS] = {"symbols",
                      "'perf report --sort comm,dso --symfs EMPTY_FOLDER' loads no symbols."},
    [COST_HISTOGRAM] = {"histogram",
                        "'perf report --sort comm,dso' has few rows. Debug symbols help too:\n"
                        "  each address without a symbol is a row of its own."},
    [COST_QUEUE] = {"ordering queue", "'mapbench slim' writes a sorted file with round markers."},
};

struct explanation {
    struct census census;
    struct forecast forecasts[PERF_GENERATIONS];
    struct short_text perf_version;
    enum perf_generation installed;
    enum cost largest;
};

/* perf maps a plain file whole. It unpacks compressed records into anonymous mappings. */
static uint64_t mapped_bytes(const struct census *census)
{
    return census->pipe_mode && !census->totals.trace.has_compressed_records
               ? 0
               : census->totals.trace.bytes;
}

static void print_reason(const struct census *census, enum cost cost)
{
    const uint64_t counts[COSTS][2] = {
        [COST_INHERITED_MAPS] = {census->inherited_maps},
        [COST_OWN_MAPS] = {census->maps - census->inherited_maps},
        [COST_THREADS] = {census->threads, census->exited_threads},
        [COST_DSOS] = {census->dsos},
        [COST_SYMBOLS] = {census->symbols},
        [COST_HISTOGRAM] = {census->rows, census->unresolved_rows},
        [COST_QUEUE] = {census->totals.trace.peak_queued_records},
    };
    printf("  %s", text_count(counts[cost][0]).text);
    if (cost == COST_THREADS)
        printf(", of which %s dead", text_count(counts[cost][1]).text);
    else if (cost == COST_HISTOGRAM)
        printf(" rows, %s without a symbol", text_count(counts[cost][1]).text);
    puts(cost == COST_QUEUE ? " records at once" : "");
}

static void print_costs(const struct explanation *explanation)
{
    const struct forecast *forecasts = explanation->forecasts;
    printf("%-18s%11s%11s  %s\n", "perf report needs", "perf 6.1", "perf 6.12", "for");
    for (enum cost cost = 0; cost < COSTS; cost++) {
        printf("  %-16s%11s%11s", costs[cost].label,
               text_bytes(forecasts[PERF_6_1].bytes[cost]).text,
               text_bytes(forecasts[PERF_6_12].bytes[cost]).text);
        print_reason(&explanation->census, cost);
    }
    printf("%-18s%11s%11s\n", "peak heap", text_bytes(forecasts[PERF_6_1].total).text,
           text_bytes(forecasts[PERF_6_12].total).text);
    struct short_text mapped = text_bytes(mapped_bytes(&explanation->census));
    printf("%-18s%11s%11s  counts in RSS, not in the heap\n", "mapped file", mapped.text,
           mapped.text);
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
    const struct forecast *forecast = &explanation->forecasts[explanation->installed];
    const char *version = perf_generation_names[explanation->installed];
    enum cost largest = explanation->largest;
    double forks = percent_of(forecast->bytes[COST_INHERITED_MAPS], forecast->total);
    if (largest != COST_INHERITED_MAPS)
        printf("\nForks are not the cause: their maps are %.0f%% of perf %s's heap, against %.0f%% "
               "for the %s.\n",
               forks, version, percent_of(forecast->bytes[largest], forecast->total),
               costs[largest].label);
    else
        printf("\nForks are %s: their maps are %.0f%% of perf %s's heap.\n",
               forks >= 50 ? "the cause" : "the largest cause of several", forks, version);
    printf(
        "Remedy: %s\n  Or use 'mapbench report', which prints the histogram without these costs.\n",
        costs[largest].remedy);
}

static void print_limits(const struct census *census)
{
    printf(
        "Not predicted: perf's code, allocator overhead, a few MiB of library buffers%s%s%s%s%s.\n",
        census->has_callchains ? ",\n  the call graph with its extra rows and symbols, which "
                                 "can outweigh all the above"
                               : "",
        census->has_user_stacks ? ",\n  DWARF unwinding" : "",
        census->has_branch_stacks ? ",\n  the rows of branch stacks" : "",
        census->totals.trace.has_aux_data ? ",\n  decoding the AUX data" : "",
        census->mismatches.count ? ",\n  the symbols of binaries that differ from the recorded ones"
                                 : "");
}

static void list_culprits(struct result *result, enum listing listing,
                          const struct culprit *culprits)
{
    result->listings[listing].is_present = true;
    for (size_t i = 0; i < CENSUS_TOP && culprits[i].count; i++)
        result_list(result, &result->listings[listing],
                    (struct listed_row){{culprits[i].name},
                                        {(double)culprits[i].count, (double)culprits[i].weight}});
}

static void print_results(const struct arguments *arguments, const struct explanation *explanation,
                          const struct trace_input *input)
{
    const struct census *census = &explanation->census;
    const struct forecast *forecast = &explanation->forecasts[explanation->installed];
    struct study study;
    present_open(&study, arguments, NULL);
    struct result *result = results_add(
        &study.results, "explain", path_of("%s/explain", input_label(input->path.text).text).text);
    if (*explanation->perf_version.text)
        results_note_version(&study.results, "perf", explanation->perf_version.text);
    result->command = study.results.command;
    result_set_trace(result, input, census->trace_hash, &census->totals.trace);
    result_set(result, METRIC_inherited_maps, census->inherited_maps);
    result_set(result, METRIC_predicted_heap_bytes, forecast->total);
    result_set(result, METRIC_predicted_heap_6_1_bytes, explanation->forecasts[PERF_6_1].total);
    result_set(result, METRIC_predicted_heap_6_12_bytes, explanation->forecasts[PERF_6_12].total);
    for (enum cost cost = 0; cost < COSTS; cost++)
        result_set(result, metric_named("heap_%s_bytes", cost_names[cost]), forecast->bytes[cost]);
    result_set(result, METRIC_mapped_file_bytes, mapped_bytes(census));
    result->predicted_for = perf_generation_names[explanation->installed];
    result->largest_cost = cost_names[explanation->largest];
    list_culprits(result, LISTING_PARENTS, census->parents);
    list_culprits(result, LISTING_BINARIES, census->binaries);
    present_close(&study, arguments);
}

static int run(const struct arguments *arguments)
{
    struct trace_input input = option_input(arguments, arguments->operands.items[0]);
    struct symbol_options options = input_symbol_options(&input);
    struct explanation explanation = {.perf_version = installed_perf_version()};
    struct census *census = &explanation.census;
    struct error error;
    progress("Reading the trace");
    must(census_take(census, input.path.text, &options, &error), &error);
    progress_clear();
    warn_about_replay(input.path.text, &census->totals, &census->mismatches);

    for (enum perf_generation generation = 0; generation < PERF_GENERATIONS; generation++)
        explanation.forecasts[generation] = forecast_for(census, generation);
    explanation.installed = perf_generation_of(explanation.perf_version.text);
    const uint64_t *bytes = explanation.forecasts[explanation.installed].bytes;
    for (enum cost cost = 0; cost < COSTS; cost++)
        explanation.largest = bytes[cost] > bytes[explanation.largest] ? cost : explanation.largest;

    if (option_flag(arguments, "json")) {
        print_results(arguments, &explanation, &input);
        return EXIT_SUCCESS;
    }
    printf("%s samples, %s forks, %s mmaps\n\n", text_count(census->totals.trace.samples).text,
           text_count(census->totals.trace.forks).text,
           text_count(census->totals.trace.mmaps).text);
    print_costs(&explanation);
    print_culprits(census);
    print_verdict(&explanation);
    print_limits(census);
    return EXIT_SUCCESS;
}

const struct command explain_command = {
    .name = "explain",
    .operands = "TRACE",
    .fewest_operands = 1,
    .most_operands = 1,
    .summary = "say what perf report's memory will go to, and what helps",
    .description =
        "Predicts the peak heap of 'perf report --stdio' for perf 6.1 and 6.12, from counts\n"
        "and the sizes of perf's structures. The verdict is for the one nearer to the\n"
        "installed perf, or for 6.1 if there is none.",
    .example = "mapbench explain perf.data",
    .options = (const struct option[]){OPTION_JSON, OPTIONS_FOR_SYMBOLS, {0}},
    .run = run,
};
