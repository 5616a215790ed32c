#include "results/json.h"

#include "base/path.h"
#include "base/text.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/utsname.h>
#include <unistd.h>

enum {
    SCHEMA = 1,
    DIGITS = JSON_REAL_PRECISION(6)
};

static const struct listing_form {
    const char *key, *texts[4], *numbers[4];
} listing_forms[LISTINGS] = {
    [LISTING_SEGMENTS] = {"segments", {"name"}, {"bytes", "relocations", "dirty_pages"}},
    [LISTING_SECTIONS] = {"sections", {"name"}, {"bytes", "relocations", "dirty_pages"}},
    [LISTING_SYMBOLS] = {"symbols",
                         {"name", "section"},
                         {"bytes", "relocations", "dirty_pages", "percent_of_section"}},
    [LISTING_MAPPINGS] = {"mappings", {"name", "permissions"}, {"bytes", "dirty_pages"}},
    [LISTING_FILES] = {"files", {"build_id", "path"}, {"bytes"}},
    [LISTING_PARENTS] = {"parents", {"name"}, {"forks", "maps"}},
    [LISTING_BINARIES] = {"binaries", {"name"}, {"symbols", "bytes"}},
    [LISTING_PROGRAMS] = {"programs",
                          {"name"},
                          {"processes", "peak_rss_bytes", "peak_heap_bytes", "cpu_seconds"}},
    [LISTING_UNCOUNTED] = {"uncounted", {"program", "reason"}, {"processes", "at_most_bytes"}},
    [LISTING_REMEDIES] = {"remedies", {"command", "gives_up", "bound"}, {"heap_bytes"}},
    [LISTING_ROLES] = {"roles",
                       {"name", "kind"},
                       {"processes", "private_bytes", "inherited_bytes", "one_more_bytes"}},
    [LISTING_SITES] = {"sites",
                       {"function", "file", "called_from", "called_at"},
                       {"line", "bytes"}},
};

json_t *json_name(const char *text)
{
    char *escaped;
    size_t size;
    FILE *stream = heap_checked(open_memstream(&escaped, &size));
    text_write_name(stream, text, "");
    fclose(stream);
    json_t *string = json_string(escaped);
    free(escaped);
    return string;
}

static json_t *json_count(double value)
{
    return json_integer(value < 0x1p63 ? (json_int_t)value : INT64_MAX);
}

static void put_text(json_t *object, const char *key, const char *text)
{
    if (text)
        json_object_set_new(object, key, json_name(text));
}

static void put_answer(json_t *object, const char *key, enum answer answer)
{
    if (answer != ANSWER_UNASKED)
        json_object_set_new(object, key, json_boolean(answer == ANSWER_YES));
}

static void put_unless_empty(json_t *object, const char *key, json_t *member)
{
    if (json_object_size(member) || json_array_size(member))
        json_object_set(object, key, member);
    json_decref(member);
}

static void put_under_name(json_t *object, const char *name, json_t *value)
{
    json_t *key = json_name(name);
    json_object_set_new(object, json_string_value(key), value);
    json_decref(key);
}

static json_t *dictionary_as_json(const struct dictionary *dictionary)
{
    json_t *object = json_object();
    array_for_each(const struct named_text, entry, &dictionary->entries)
        put_under_name(object, entry->name, json_name(entry->text));
    return object;
}

static json_t *ranking_as_json(const struct ranking *ranking)
{
    json_t *object = json_object();
    array_for_each(const struct named_bytes, row, &ranking->rows)
        put_under_name(object, row->name, json_count((double)row->bytes));
    return object;
}

static void put_listing(json_t *object, enum listing kind, const struct listed_rows *listing)
{
    const struct listing_form *form = &listing_forms[kind];
    if (!listing->is_present)
        return;
    json_t *rows = json_array();
    array_for_each(const struct listed_row, row, &listing->rows) {
        json_t *entry = json_object();
        for (size_t i = 0; i < LENGTH(form->texts) && form->texts[i]; i++)
            put_text(entry, form->texts[i], row->texts[i]);
        for (size_t i = 0; i < LENGTH(form->numbers) && form->numbers[i]; i++) {
            const char *key = form->numbers[i];
            bool is_real = starts_with(key, "percent") || ends_with(key, "seconds");
            if (row->numbers[i] != UNKNOWN_NUMBER)
                json_object_set_new(entry, key,
                                    (is_real ? json_real : json_count)(row->numbers[i]));
        }
        json_array_append_new(rows, entry);
    }
    json_object_set_new(object, form->key, rows);
}

static void put_figures(json_t *object, const struct result *result)
{
    json_t *metrics = json_object(), *all_runs = json_object();
    for (enum metric metric = 0; metric < METRIC_END; metric++) {
        const struct metric_form *form = &metric_forms[metric];
        const struct figure *figure = &result->figures[metric];
        json_t *(*number)(double) = form->unit <= UNIT_BYTES ? json_count : json_real;
        if (!figure->is_known)
            continue;
        json_object_set_new(metrics, form->name, number(figure->value));
        json_t *runs = json_array();
        array_for_each(const double, value, &figure->runs)
            json_array_append_new(runs, number(*value));
        put_unless_empty(all_runs, form->name, runs);
    }
    json_object_set_new(object, "metrics", metrics);
    put_unless_empty(object, "runs", all_runs);
}

static void put_curve(json_t *object, const char *key, const struct curve *curve)
{
    if (!curve->unit)
        return;
    json_t *bytes = json_array();
    for (unsigned i = 0; i < curve->points.count; i++)
        json_array_append_new(bytes, json_count((double)curve->points.values[i]));
    json_object_set_new(object, key,
                        json_pack("{s:s, s:I, s:o, s:o*}", "unit", curve->unit, "step",
                                  (json_int_t)1 << curve->points.shift, "bytes", bytes, "run",
                                  curve->run ? json_count((double)curve->run) : NULL));
}

static json_t *profile_as_json(const struct profile *profile, const char *folder)
{
    json_t *object =
        json_pack("{s:s, s:s, s:b, s:b}", "profiler", profile->profiler, "pprof", profile->pprof,
                  "sampled", profile->is_sampled, "stripped", profile->is_stripped);
    put_text(object, "program", profile->program);
    put_text(object, "scope", profile->scope);
    put_text(object, "moment", profile->moment);
    if (profile->seconds)
        json_object_set_new(object, "seconds", json_real(profile->seconds));
    put_text(object, "folder", folder);
    put_text(object, "dump", profile->dump);
    put_text(object, "proto", profile->proto);
    put_text(object, "folded", profile->folded);
    put_text(object, "top", profile->top);
    if (!profile->is_sampled)
        json_object_set_new(object, "dump_bytes", json_count((double)profile->total_bytes));
    json_object_set_new(object, "pprof_bytes", json_count((double)profile->total_bytes));
    if (!profile->is_of_holders) {
        json_object_set_new(object, "functions", ranking_as_json(&profile->functions));
        json_object_set_new(object, "callers", ranking_as_json(&profile->callers));
    }
    json_object_set_new(object, "stacks", ranking_as_json(&profile->stacks));
    if (profile->has_pages) {
        json_object_set_new(object, "copied_by", ranking_as_json(&profile->copied_by));
        json_object_set_new(object, "copied_from", ranking_as_json(&profile->copied_from));
        json_object_set_new(object, "data_symbols", ranking_as_json(&profile->data_symbols));
    }
    put_listing(object, LISTING_SITES, &profile->sites);
    put_unless_empty(object, "unnamed", dictionary_as_json(&profile->unnamed));
    return object;
}

static void put_unless_zero(json_t *object, const char *key, int64_t value)
{
    if (value)
        json_object_set_new(object, key, json_integer(value));
}

static json_t *callers_of(json_t *row)
{
    if (!json_object_get(row, "callers"))
        json_object_set_new(row, "callers", json_array());
    return json_object_get(row, "callers");
}

static json_t *holders_as_json(const struct holder_rows *holders)
{
    json_t *rows = json_array();
    array_for_each(const struct holder_row, row, &holders->list) {
        json_t *entry = json_object(), *list = rows;
        put_text(entry, "kind", row->depth ? NULL : row->kind);
        json_object_set_new(entry, "bytes", json_integer(row->bytes));
        put_text(entry, "function", row->function);
        put_text(entry, "mapping", row->mapping);
        put_text(entry, "file", row->file);
        put_unless_zero(entry, "line", row->line);
        put_unless_zero(entry, "blocks", row->blocks);
        put_unless_zero(entry, "returnable_bytes", row->returnable_bytes);
        if (row->is_sampled)
            json_object_set_new(entry, "sampled", json_true());
        for (uint32_t depth = 0; depth < row->depth; depth++)
            list = callers_of(json_array_get(list, json_array_size(list) - 1));
        json_array_append_new(list, entry);
    }
    return rows;
}

static void put_holders(json_t *object, const struct result *result)
{
    static const char *const keys[HOLDER_MOMENTS] = {"holders", "holders_at_end", "holders_growth"};
    json_t *wrappers = json_array();
    for (enum holder_moment moment = 0; moment < HOLDER_MOMENTS; moment++)
        if (result->holders[moment].is_present)
            json_object_set_new(object, keys[moment], holders_as_json(&result->holders[moment]));
    array_for_each(char *const, name, &result->wrappers.list)
        json_array_append_new(wrappers, json_name(*name));
    put_unless_empty(object, "wrappers", wrappers);
    put_unless_empty(object, "unadapted", dictionary_as_json(&result->unadapted));
}

static json_t *saving_as_json(const struct saving_row *row)
{
    json_t *object = json_object(), *fields = json_array();
#define PUT_TEXT(member) put_text(object, #member, row->member)
#define PUT_COUNT(member) put_unless_zero(object, #member, (int64_t)row->member)
    PUT_TEXT(kind);
    PUT_COUNT(bytes);
    PUT_TEXT(function);
    PUT_TEXT(mapping);
    PUT_TEXT(file);
    PUT_COUNT(line);
    PUT_TEXT(type);
    PUT_COUNT(blocks);
    PUT_COUNT(least_block_bytes);
    PUT_COUNT(most_block_bytes);
    PUT_COUNT(repeats);
    PUT_COUNT(indirect_repeats);
    PUT_COUNT(followed);
    PUT_COUNT(written);
    PUT_COUNT(constant_bytes);
    PUT_COUNT(tail_bytes);
    PUT_COUNT(fitting_bytes);
    PUT_COUNT(returnable_bytes);
    PUT_COUNT(copied_bytes);
    PUT_COUNT(processes);
#undef PUT_COUNT
#undef PUT_TEXT
    put_answer(object, "zero", row->are_zero);
    array_for_each(const struct saving_field, field, &row->fields)
        json_array_append_new(fields, json_pack("{s:o*, s:I, s:I}", "name",
                                                field->name ? json_name(field->name) : NULL,
                                                "offset", (json_int_t)field->offset, "bytes",
                                                (json_int_t)field->bytes));
    put_unless_empty(object, "fields", fields);
    return object;
}

static void put_savings(json_t *object, const struct savings *savings, const char *folder)
{
    if (!savings->footprint_bytes)
        return;
    json_t *rows = json_array(),
           *survey =
               json_pack("{s:I, s:I, s:I}", "footprint_bytes", (json_int_t)savings->footprint_bytes,
                         "heap_bytes", (json_int_t)savings->heap_bytes, "opaque_bytes",
                         (json_int_t)savings->opaque_bytes);
    array_for_each(const struct saving_row, row, &savings->rows)
        json_array_append_new(rows, saving_as_json(row));
    put_unless_empty(survey, "unnamed", dictionary_as_json(&savings->unnamed));
    put_text(survey, "folder", folder);
    put_text(survey, "proto", savings->proto);
    put_text(survey, "folded", savings->folded);
    json_object_set_new(object, "savings", rows);
    json_object_set_new(object, "savings_summary", survey);
}

static json_t *result_as_json(const struct result *result, const char *folder)
{
    json_t *object = json_object(), *curves = json_object(), *profiles = json_array(),
           *snapshots = json_array(), *of_holders = json_array();
#define PUT_TEXT(member) put_text(object, #member, result->member)
    PUT_TEXT(name);
    PUT_TEXT(kind);
    put_figures(object, result);
    PUT_TEXT(workload);
    PUT_TEXT(strategy);
    PUT_TEXT(summary);
    PUT_TEXT(allocator);
    PUT_TEXT(method);
    PUT_TEXT(label);
    PUT_TEXT(command);
    PUT_TEXT(repeat);
    PUT_TEXT(reference);
    PUT_TEXT(commit);
    PUT_TEXT(subject);
    PUT_TEXT(attribution);
    PUT_TEXT(first_difference);
    PUT_TEXT(predicted_for);
    PUT_TEXT(largest_cost);
    PUT_TEXT(not_predicted);
    PUT_TEXT(unfinished);
    PUT_TEXT(disturbed);
    PUT_TEXT(died);
#undef PUT_TEXT
    put_text(object, "leak", result->leak.answer);
    put_text(object, "leak_hidden_in", result->leak.hidden_in);
    if (result->trace_path)
        json_object_set_new(object, "trace",
                            json_pack("{s:o, s:o}", "path", json_name(result->trace_path), "xxh64",
                                      json_sprintf("%016" PRIx64, result->trace_hash)));
    put_answer(object, "partial", result->is_partial);
    put_answer(object, "synthetic", result->is_synthetic);
    put_answer(object, "exact", result->is_exact);
    put_answer(object, "stripped", result->is_stripped);
    put_answer(object, "same_output", result->same_output);
    if (result->sweep.axis)
        json_object_set_new(object, "sweep",
                            json_pack("{s:s, s:I, s:I}", "axis", result->sweep.axis, "forks",
                                      (json_int_t)result->sweep.forks, "maps",
                                      (json_int_t)result->sweep.maps));
    put_unless_empty(object, "missing", dictionary_as_json(&result->missing));
    put_unless_empty(object, "at_least", dictionary_as_json(&result->at_least));
    put_unless_empty(object, "at_most", dictionary_as_json(&result->at_most));
    put_unless_empty(object, "settings", dictionary_as_json(&result->settings));
    put_unless_empty(object, "counters", ranking_as_json(&result->counters));
    put_curve(curves, "heap", &result->heap_curve);
    put_curve(curves, "rss", &result->rss_curve);
    if (result->breakdowns.count) {
        const struct breakdown *shown = &result->breakdowns.items[result->shown_breakdown];
        for (const struct part_curve *part = shown->parts;
             part < shown->parts + LENGTH(shown->parts); part++)
            put_curve(curves, path_of("footprint_%s", part->name).text, &part->curve);
        put_listing(object, LISTING_ROLES, &shown->roles);
        if (shown->largest.name)
            json_object_set_new(object, "largest_process",
                                json_pack("{s:o, s:o}", "command", json_name(shown->largest.name),
                                          "bytes", json_count((double)shown->largest.bytes)));
    }
    put_unless_empty(object, "timelines", curves);
    for (enum listing listing = 0; listing < LISTINGS; listing++)
        put_listing(object, listing, &result->listings[listing]);
    array_for_each(const struct profile, profile, &result->profiles)
        json_array_append_new(profile->is_of_holders ? of_holders
                              : profile->moment      ? snapshots
                                                     : profiles,
                              profile_as_json(profile, folder));
    put_unless_empty(object, "profiles", profiles);
    put_unless_empty(object, "snapshots", snapshots);
    put_holders(object, result);
    put_savings(object, &result->savings, folder);
    put_unless_empty(object, "holder_profiles", of_holders);
    return object;
}

static json_t *cpu_model(void)
{
    FILE *file = fopen("/proc/cpuinfo", "re");
    char line[256] = "";
    while (file && fgets(line, sizeof line, file) && !starts_with(line, "model name"))
        ;
    if (file)
        fclose(file);
    line[strcspn(line, "\n")] = '\0';
    const char *value = starts_with(line, "model name") ? strstr(line, ": ") : NULL;
    return json_name(value ? value + 2 : "unknown");
}

/* All but the results themselves. */
static json_t *head_as_json(const struct results *results)
{
    struct utsname system = {0};
    uname(&system);
    json_t *head = heap_checked(json_pack(
        "{s:i, s:{s:o, s:o, s:o, s:i, s:i, s:o, s:o}}", "schema", SCHEMA, "environment", "kernel",
        json_name(system.release), "architecture", json_name(system.machine), "cpu", cpu_model(),
        "cpus", (int)sysconf(_SC_NPROCESSORS_ONLN), "page_bytes", getpagesize(), "command",
        json_name(results->command), "versions", dictionary_as_json(&results->versions)));
    put_text(head, "incomplete", results->incomplete);
    put_text(head, "first_regression", results->first_regression);
    put_unless_empty(head, "other_suspects", dictionary_as_json(&results->other_suspects));
    return head;
}

static void write_lines(json_t *head, const json_t *list, FILE *file)
{
    fputc('{', file);
    json_dumpf(head, file, JSON_EMBED);
    fputs(",\n \"results\": [", file);
    for (size_t i = 0; i < json_array_size(list); i++) {
        fputs(i ? ",\n  " : "\n  ", file);
        json_dumpf(json_array_get(list, i), file, DIGITS);
    }
    fputs("\n]}", file);
}

void results_write(const struct results *results, enum json_layout layout, FILE *file)
{
    json_t *head = head_as_json(results), *list = json_array();
    array_for_each(struct result *const, result, &results->list)
        json_array_append_new(list, result_as_json(*result, results->folder));
    if (layout == LAYOUT_LINE_PER_RESULT) {
        write_lines(head, list, file);
    } else {
        json_object_set(head, "results", list);
        json_dumpf(head, file, JSON_INDENT(1) | DIGITS);
    }
    fputc('\n', file);
    json_decref(list);
    json_decref(head);
}

json_t *metrics_as_json(void)
{
    static const char *const units[] = {"count", "bytes", "seconds", "percent"};
    json_t *object = json_object();
    for (const struct metric_form *form = metric_forms; form < metric_forms + METRIC_END; form++)
        json_object_set_new(object, form->name,
                            json_pack("{s:s, s:s, s:b}", "unit", units[form->unit], "reducer",
                                      form->reducer == REDUCER_MEDIAN ? "median" : "none", "noisy",
                                      form->is_noisy));
    return object;
}
