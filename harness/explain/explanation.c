#include "explain/explanation.h"

#include "explain/perf_version.h"

#include <stdlib.h>

static void add_remedy(struct explanation *explanation, struct perf_use use, const char *before,
                       const char *gives_up)
{
    struct forecast forecast = forecast_for(&explanation->census, use);
    const struct forecast *stock = &explanation->forecasts[explanation->chosen];
    if (forecast.total >= stock->total && forecast.missing == stock->missing)
        return;
    struct remedy *remedy = &explanation->remedies[explanation->remedy_count++];
    *remedy = (struct remedy){"", gives_up, forecast.total, forecast.missing};
    text_format(remedy->command, sizeof remedy->command, "%sperf report%s%s%s", before,
                view_rules[use.view].flags, use.without_inlines ? " --no-inline" : "",
                use.sorts_by_symbol ? " --sort comm,dso,sym" : "");
}

/* A known figure goes before a lower bound. */
static int by_bytes(const void *left, const void *right)
{
    const struct remedy *a = left, *b = right;
    int is_unsure = a->is_lower_bound - b->is_lower_bound;
    return is_unsure ? is_unsure : (a->bytes > b->bytes) - (a->bytes < b->bytes);
}

static void rank_remedies(struct explanation *explanation)
{
    const struct census *census = &explanation->census;
    bool has_inlines = false;
    array_for_each(const struct binary_cost, binary, &census->loaded)
        has_inlines |= binary->file.dwarf_bytes && census->totals.has_callchains;
    for (enum view view = 0; view < VIEWS; view++)
        add_remedy(explanation,
                   (struct perf_use){explanation->chosen, view, has_inlines && view != VIEW_FLAT},
                   "", view == VIEW_DEFAULT ? "inline frames" : view_rules[view].gives_up);
    add_remedy(explanation, (struct perf_use){explanation->chosen, VIEW_DEFAULT, has_inlines, true},
               census->totals.has_user_stacks ? "mapbench slim --unwind, then "
                                              : "mapbench slim, then ",
               "maps that nothing hits");
    if (census->payloads)
        add_remedy(explanation, (struct perf_use){explanation->chosen, .sorts_by_symbol = true}, "",
                   "the tracepoints' fields");
    add_remedy(explanation, (struct perf_use){PERF_PATCHED, VIEW_DEFAULT, has_inlines}, "patched ",
               has_inlines ? "inline frames" : "nothing");
    struct remedy *ours = &explanation->remedies[explanation->remedy_count++];
    *ours =
        (struct remedy){"mapbench report",
                        census->totals.has_callchains ? "annotation, inline frames" : "annotation",
                        census->own_peak_bytes};
    if (census->totals.has_callchains)
        text_append(ours->command, sizeof ours->command, " --children -g --no-inline");
    qsort(explanation->remedies, explanation->remedy_count, sizeof *ours, by_bytes);
}

bool explanation_make(struct explanation *explanation, const struct trace_input *input,
                      const char *version, struct error *error)
{
    *explanation = (struct explanation){.perf_version = installed_perf_version()};
    explanation->chosen = perf_generation_of(version ? version : explanation->perf_version.text);
    struct symbol_options options = input_symbol_options(input);
    options.as_perf = true;
    struct trace_input copy = *input;
    if (!input_make_rereadable(&copy, error) ||
        !census_take(&explanation->census, copy.path.text, &options, error))
        return false;
    explanation->is_cut_copy = copy.is_cut_copy;
    for (enum perf_generation generation = 0; generation < PERF_GENERATIONS; generation++)
        explanation->forecasts[generation] =
            forecast_for(&explanation->census, (struct perf_use){generation});
    const uint64_t *bytes = explanation->forecasts[explanation->chosen].bytes;
    for (enum cost cost = 0; cost < COSTS; cost++)
        explanation->largest =
            bytes[cost] > bytes[explanation->largest] ? cost : explanation->largest;
    rank_remedies(explanation);
    return true;
}

void explanation_free(struct explanation *explanation)
{
    census_free(&explanation->census);
}

/* perf maps a plain file whole. It unpacks compressed records into anonymous mappings. */
uint64_t explanation_mapped_bytes(const struct explanation *explanation)
{
    const struct trace_stats *trace = &explanation->census.totals.trace;
    return explanation->census.pipe_mode && !trace->has_compressed_records ? 0 : trace->bytes;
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

void explanation_record(const struct explanation *explanation, const struct trace_input *input,
                        struct results *results)
{
    const struct census *census = &explanation->census;
    const struct forecast *forecasts = explanation->forecasts,
                          *forecast = &forecasts[explanation->chosen];
    struct result *result = results_add(
        results, "explain", path_of("%s/explain", input_label(input->path.text).text).text);
    if (*explanation->perf_version.text)
        results_note_version(results, "perf", explanation->perf_version.text);
    result->command = results->command;
    result_set_trace(result, input, census->trace_hash, &census->totals.trace);
    if (explanation->is_cut_copy)
        result->is_partial = ANSWER_YES;
    result_set(result, METRIC_inherited_maps, census->inherited_maps);
    result_set(result, METRIC_predicted_heap_bytes, forecast->total);
    result_set(result, METRIC_predicted_heap_6_1_bytes, forecasts[PERF_6_1].total);
    result_set(result, METRIC_predicted_heap_6_12_bytes, forecasts[PERF_6_12].total);
    result_set(result, METRIC_predicted_heap_7_3_bytes, forecasts[PERF_7_3].total);
    result_set(result, METRIC_predicted_heap_patched_bytes, forecasts[PERF_PATCHED].total);
    for (enum cost cost = 0; cost < COSTS; cost++)
        result_set(result, metric_named("heap_%s_bytes", cost_names[cost]), forecast->bytes[cost]);
    result_set(result, METRIC_mapped_file_bytes, explanation_mapped_bytes(explanation));
    result->predicted_for = perf_generation_names[explanation->chosen];
    result->largest_cost = forecast->has_verdict ? cost_names[explanation->largest] : "unknown";
    result->not_predicted = forecast->missing;
    list_culprits(result, LISTING_PARENTS, census->parents);
    list_culprits(result, LISTING_BINARIES, census->binaries);
    for (size_t i = 0; i < explanation->remedy_count; i++) {
        const struct remedy *remedy = &explanation->remedies[i];
        result_list(result, &result->listings[LISTING_REMEDIES],
                    (struct listed_row){{remedy->command, remedy->gives_up,
                                         remedy->is_lower_bound ? "at least" : "about"},
                                        {(double)remedy->bytes}});
    }
}
