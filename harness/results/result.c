#include "results/result.h"

#include "base/path.h"
#include "base/sort.h"

struct results results_new(const char *const *line)
{
    struct results results = {0};
    results.command = words_add_command_line(&results.kept, line);
    results_note_version(&results, "mapbench", MAPBENCH_VERSION);
    results_note_version(&results, "compiler", __VERSION__);
    return results;
}

static void result_free(struct result *result)
{
    for (enum metric metric = 0; metric < METRIC_END; metric++)
        array_free(HEAP_ANALYSIS, &result->figures[metric].runs);
    for (enum listing listing = 0; listing < LISTINGS; listing++)
        array_free(HEAP_ANALYSIS, &result->listings[listing].rows);
    array_for_each(struct profile, profile, &result->profiles) {
        array_free(HEAP_ANALYSIS, &profile->functions.rows);
        array_free(HEAP_ANALYSIS, &profile->callers.rows);
        array_free(HEAP_ANALYSIS, &profile->stacks.rows);
        array_free(HEAP_ANALYSIS, &profile->copied_by.rows);
        array_free(HEAP_ANALYSIS, &profile->copied_from.rows);
        array_free(HEAP_ANALYSIS, &profile->data_symbols.rows);
        array_free(HEAP_ANALYSIS, &profile->sites.rows);
        array_free(HEAP_ANALYSIS, &profile->unnamed.entries);
    }
    array_free(HEAP_ANALYSIS, &result->profiles);
    for (enum holder_moment moment = 0; moment < HOLDER_MOMENTS; moment++)
        array_free(HEAP_ANALYSIS, &result->holders[moment].list);
    array_for_each(struct saving_row, row, &result->savings.rows)
        array_free(HEAP_ANALYSIS, &row->fields);
    array_free(HEAP_ANALYSIS, &result->savings.rows);
    array_free(HEAP_ANALYSIS, &result->savings.unnamed.entries);
    words_free(&result->wrappers);
    array_for_each(struct breakdown, breakdown, &result->breakdowns)
        array_free(HEAP_ANALYSIS, &breakdown->roles.rows);
    array_free(HEAP_ANALYSIS, &result->breakdowns);
    array_free(HEAP_ANALYSIS, &result->at_least.entries);
    array_free(HEAP_ANALYSIS, &result->at_most.entries);
    array_free(HEAP_ANALYSIS, &result->unadapted.entries);
    array_free(HEAP_ANALYSIS, &result->counters.rows);
    array_free(HEAP_ANALYSIS, &result->missing.entries);
    array_free(HEAP_ANALYSIS, &result->settings.entries);
    words_free(&result->kept);
    heap_free(HEAP_ANALYSIS, result, sizeof *result);
}

void results_truncate(struct results *results, size_t count)
{
    while (results->list.count > count)
        result_free(results->list.items[--results->list.count]);
}

void results_free(struct results *results)
{
    results_truncate(results, 0);
    array_free(HEAP_ANALYSIS, &results->other_suspects.entries);
    array_free(HEAP_ANALYSIS, &results->list);
    array_free(HEAP_ANALYSIS, &results->versions.entries);
    words_free(&results->kept);
}

bool dictionary_has(const struct dictionary *dictionary, const char *name)
{
    array_for_each(const struct named_text, entry, &dictionary->entries) {
        if (same_text(entry->name, name))
            return true;
    }
    return false;
}

static void define(struct words *kept, struct dictionary *dictionary, const char *name,
                   const char *text)
{
    if (!dictionary_has(dictionary, name))
        *array_push(HEAP_ANALYSIS, &dictionary->entries) =
            (struct named_text){words_add(kept, name), words_add(kept, text)};
}

void results_note_suspect(struct results *results, const char *commit, const char *subject)
{
    define(&results->kept, &results->other_suspects, commit, subject);
}

void results_note_version(struct results *results, const char *what, const char *version)
{
    define(&results->kept, &results->versions, what, version);
}

void result_define(struct result *result, struct dictionary *dictionary, const char *name,
                   const char *text)
{
    define(&result->kept, dictionary, name, text);
}

static bool is_taken(const struct results *results, const char *name)
{
    array_for_each(struct result *const, result, &results->list) {
        if (same_text((*result)->name, name))
            return true;
    }
    return false;
}

struct result *results_add(struct results *results, const char *kind, const char *name)
{
    struct path unique = path_of("%s", name);
    for (int number = 2; is_taken(results, unique.text); number++)
        unique = path_of("%.4000s #%d", name, number);
    struct result *result = heap_new(HEAP_ANALYSIS, struct result);
    result->kind = kind;
    result->name = result_keep(result, unique.text);
    return *array_push(HEAP_ANALYSIS, &results->list) = result;
}

const char *result_keep(struct result *result, const char *text)
{
    return text ? words_add(&result->kept, text) : NULL;
}

void result_set_real(struct result *result, enum metric metric, double value)
{
    result->figures[metric].is_known = true;
    result->figures[metric].value = value;
}

void result_set(struct result *result, enum metric metric, uint64_t value)
{
    result_set_real(result, metric, (double)value);
}

static double median_of(const double *runs, size_t count)
{
    double *sorted =
        memcpy(heap_alloc(HEAP_ANALYSIS, count * sizeof *runs), runs, count * sizeof *runs);
    double median = sort_for_median(sorted, count);
    heap_free(HEAP_ANALYSIS, sorted, count * sizeof *sorted);
    return median;
}

void result_add_real_run(struct result *result, enum metric metric, double value)
{
    struct figure *figure = &result->figures[metric];
    if (dictionary_has(&result->missing, metric_forms[metric].name))
        return;
    if (metric_forms[metric].reducer == REDUCER_MEDIAN) {
        *array_push(HEAP_ANALYSIS, &figure->runs) = value;
        value = median_of(figure->runs.items, figure->runs.count);
    }
    result_set_real(result, metric, value);
}

void result_add_run(struct result *result, enum metric metric, uint64_t value)
{
    result_add_real_run(result, metric, (double)value);
}

void result_leave_out(struct result *result, enum metric metric, const char *reason)
{
    array_free(HEAP_ANALYSIS, &result->figures[metric].runs);
    result->figures[metric] = (struct figure){0};
    result_define(result, &result->missing, metric_forms[metric].name, reason);
}

void result_list(struct result *result, struct listed_rows *listing, struct listed_row row)
{
    for (size_t i = 0; i < LENGTH(row.texts); i++)
        row.texts[i] = result_keep(result, row.texts[i]);
    listing->is_present = true;
    *array_push(HEAP_ANALYSIS, &listing->rows) = row;
}
