#include "bench/replays.h"

#include "bench/proofs.h"
#include "process/resources.h"
#include "profile/heap_dump.h"
#include "replay/trace_result.h"
#include "trace/unpack.h"

#include <inttypes.h>

bool replays_repeat(const struct job *job, const struct outcome *survey, struct outcome *outcome,
                    struct error *error)
{
    struct job again = *job;
    again.peak_bytes = survey->heap.peak_bytes;
    return job_execute(&again, outcome, error) &&
           prove_repeatable(job->input->path.text, survey, outcome, error);
}

bool replays_dump(const struct job *job, const struct outcome *survey, struct raw_profile *profile,
                  struct error *error)
{
    struct outcome outcome;
    *profile = (struct raw_profile){0};
    bool dumped = replays_repeat(job, survey, &outcome, error) &&
                  heap_dump_read(profile, job->dump, job->allocator->profiler,
                                 survey->heap.peak_bytes, 0, error);
    text_format(profile->program, sizeof profile->program, "%s", resource_worker().text);
    return dumped;
}

static void add_option(struct words *words, const char *option, const char *value)
{
    if (value && *value) {
        words_add(words, option);
        words_add(words, value);
    }
}

static const char *command_for(struct result *result, const struct job *job)
{
    const struct trace_input *input = job->input;
    struct words words = {0};
    words_add(&words, "mapbench");
    add_option(&words, job->method ? "buildids" : "replay", input->path.text);
    add_option(&words, "--plugin", job->strategy->plugin);
    add_option(&words, "--strategy", job->strategy->name);
    add_option(&words, "--allocator", allocator_locator(job->allocator));
    words_add(&words, "--json");
    add_option(&words, "--method", job->method ? job->method->name : NULL);
    add_option(&words, "--symfs", input->symfs.text);
    add_option(&words, "--kallsyms", job->method ? NULL : input->kallsyms.text);
    if (job->rows_keep_maps)
        words_add(&words, "--rows-keep-maps");
    if (input->no_symbols && !job->method)
        words_add(&words, "--no-symbols");
    const char *line = words_add_command_line(&result->kept, words_argv(&words));
    words_free(&words);
    return line;
}

static void set_heap(struct result *result, const struct heap_counts *heap)
{
    result_set(result, METRIC_peak_heap_bytes, heap->peak_bytes);
    result_set(result, METRIC_peak_model_bytes, heap->peak_model_bytes);
    result_set(result, METRIC_allocations, heap->allocations);
    for (size_t kind = 0; kind < HEAP_KINDS; kind++)
        result_set(result, metric_named("heap_%s_bytes", heap_kind_names[kind]),
                   heap->at_peak_by_kind[kind]);
}

/* A plug-in's counters go by their own names. */
static void set_counters(struct result *result, const struct strategy *strategy,
                         const struct storage_counts *counts)
{
    const char *const *names = strategy->storage->counter_names;
    for (size_t i = 0; strategy->plugin && i < MAPBENCH_COUNTERS; i++)
        if (names[i])
            *array_push(HEAP_ANALYSIS, &result->counters.rows) =
                (struct named_bytes){names[i], counts->all[i]};
    if (strategy->plugin)
        return;
    uint64_t spared = counts->at_exec[TABLES_GIVEN_BACK];
    result_set(result, METRIC_maps_copied, counts->all[MAPS_COPIED]);
    result_set(result, METRIC_cow_copies, counts->all[COW_COPIES]);
    result_set(result, METRIC_copies_avoided_by_exec, spared);
    result_set(result, METRIC_copies_avoided_unwritten,
               counts->all[TABLES_LENT] - counts->all[TABLES_COPIED] - spared);
}

static void set_replay(struct result *result, const struct outcome *outcome)
{
    result_set(result, METRIC_inherited_maps, outcome->totals.inherited_maps);
    result_set(result, METRIC_samples_located, outcome->located_samples);
    result_set(result, METRIC_samples_symbolized, outcome->symbolized_samples);
    result_set_real(result, METRIC_symbolized_percent,
                    percent_of(outcome->symbolized_samples, outcome->totals.trace.samples));
    result_set(result, METRIC_samples_after_forgotten_exit, outcome->totals.forgotten_samples);
    result->attribution = words_format(&result->kept, "%016" PRIx64, outcome->attribution);
    result->heap_curve = (struct curve){"records", outcome->live, 0};
}

struct result *replays_add_result(struct study *study, const char *workload, const struct job *job,
                                  const struct outcome *survey)
{
    struct path name =
        path_of("%s/%s%s/%s", workload, job->method ? "buildids-" : "",
                job->method ? job->method->name : job->strategy->name, job->allocator->name);
    struct result *result =
        results_add(&study->results, job->method ? "buildids" : "replay", name.text);
    result->workload = result_keep(result, workload);
    result->strategy = job->strategy->name;
    result->allocator = job->allocator->name;
    result->command = command_for(result, job);
    result_set_trace(result, job->input, survey->trace_hash, &survey->totals.trace);
    set_heap(result, &survey->heap);
    if (job->method) {
        result->method = job->method->name;
        result_set(result, METRIC_files, survey->files);
        result_set(result, METRIC_archive_bytes, survey->file_bytes);
        return result;
    }
    const struct strategy *reference = strategy_reference(job->strategy);
    if (reference != job->strategy)
        result->reference = words_format(&result->kept, "%s/%s/%s", workload, reference->name,
                                         job->allocator->name);
    result->is_exact = answer_of(strategy_is_exact(job->strategy));
    set_replay(result, survey);
    set_counters(result, job->strategy, &survey->totals.storage);
    result->summary = job->strategy->plugin ? job->strategy->summary : NULL;
    return result;
}

static void add_run(struct study *study, struct result *result, const struct outcome *outcome)
{
    results_note_version(&study->results, result->allocator, outcome->allocator_version);
    result_add_run(result, METRIC_peak_heap_bytes, outcome->heap.peak_bytes);
    result_add_run(result, METRIC_peak_rss_bytes, outcome->peak_rss_bytes);
    result_add_real_run(result, METRIC_wall_seconds, outcome->wall_seconds);
    if (outcome->held_bytes)
        result_add_run(result, METRIC_allocator_held_bytes, outcome->held_bytes);
}

bool replays_add_run(struct study *study, struct result *result, const struct job *job,
                     const struct outcome *survey, struct error *error)
{
    struct outcome outcome;
    if (!replays_repeat(job, survey, &outcome, error))
        return false;
    add_run(study, result, &outcome);
    return study_checkpoint(study, error);
}

struct result *replays_measure(struct study *study, const char *workload, const struct job *job,
                               uint64_t runs, struct outcome *survey, struct error *error)
{
    if (!job_execute(job, survey, error))
        return NULL;
    struct result *result = replays_add_result(study, workload, job, survey);
    if (trace_is_pipe(job->input->path.text)) {
        add_run(study, result, survey);
        return result;
    }
    while (runs--)
        if (!replays_add_run(study, result, job, survey, error))
            return NULL;
    return result;
}

void result_list_files(struct result *result, const struct file_list *list)
{
    result->listings[LISTING_FILES].is_present = true;
    for (size_t i = 0; i < list->files.count; i++) {
        const struct listed_file *file = table_at(&list->files, i);
        result_list(result, &result->listings[LISTING_FILES],
                    (struct listed_row){
                        {build_id_format(&file->id).hex, names_text(&list->paths, file->path)},
                        {(double)file->bytes}});
    }
}
