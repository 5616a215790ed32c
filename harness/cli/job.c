#include "cli/job.h"

#include "base/file.h"
#include "cli/console.h"
#include "measure/heap_dump.h"
#include "measure/trial.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/mman.h>
#include <unistd.h>

struct job job_new(const struct trace_input *input, const struct strategy *strategy,
                   const struct allocator *allocator)
{
    struct job job = {.input = *input};
    text_format(job.strategy, sizeof job.strategy, "%s", strategy->name);
    text_format(job.allocator, sizeof job.allocator, "%s", allocator->name);
    return job;
}

void job_run(const struct job *job, struct outcome *outcome)
{
    int fd = memfd_create("mapbench-job", MFD_CLOEXEC),
        errors = memfd_create("mapbench-errors", MFD_CLOEXEC);
    if (fd < 0 || errors < 0 || !file_write_all(fd, job, sizeof *job))
        die_with(ERROR_MEASUREMENT, "cannot hand a job to the worker: %s", strerror(errno));

    struct path program = worker_program(), number = path_of("%d", fd);
    struct launch launch = {
        .argv = (const char *[]){program.text, WORKER_COMMAND, number.text, NULL},
        .input = STDIN_FILENO,
        .output = -1,
        .errors = errors,
        .shared_fd = fd,
    };
    char preload[PRELOAD_SIZE];
    choose_allocator(&launch, preload, allocator_named(job->allocator), *job->dump.text, NULL,
                     NULL);

    struct error error;
    struct path name = path_of("the %s replay under %s", job->strategy, job->allocator);
    int status;
    must(launch_run(&launch, &status, &error) && launch_check(name.text, status, errors, &error),
         &error);
    if (file_read_at(fd, outcome, sizeof *outcome, sizeof *job) != sizeof *outcome)
        die_with(ERROR_MEASUREMENT, "%s gave no figures", name.text);
    must(outcome->error.kind == ERROR_NONE, &outcome->error);
    close(fd);
    close(errors);
}

void job_repeat(const struct job *job, const struct outcome *survey, struct outcome *outcome)
{
    struct job again = *job;
    again.peak_bytes = survey->heap.peak_bytes;
    job_run(&again, outcome);
    const char *path = job->input.path.text;
    if (outcome->trace_hash != survey->trace_hash)
        die_with(ERROR_MEASUREMENT, "%s changed between two runs", path);
    if (outcome->attribution != survey->attribution ||
        outcome->symbolized_samples != survey->symbolized_samples)
        die_with(ERROR_MEASUREMENT,
                 "%s: samples resolved differently in two runs; did a binary change?", path);
    if (outcome->heap.peak_bytes != survey->heap.peak_bytes)
        die_with(ERROR_MEASUREMENT,
                 "%s: the peak heap was %" PRIu64 " bytes, then %" PRIu64
                 "; did a binary or the kernel's symbols change?",
                 path, survey->heap.peak_bytes, outcome->heap.peak_bytes);
}

uint64_t job_profile(const struct job *job, const struct outcome *survey, const char *dump,
                     const char *prefix)
{
    struct job profiled = *job;
    struct outcome outcome;
    profiled.dump = path_of("%s", dump);
    profiled.dump_prefix = path_of("%s", prefix);
    job_repeat(&profiled, survey, &outcome);

    struct error error;
    uint64_t total;
    must(heap_dump_check(dump, allocator_named(job->allocator)->profiler, survey->heap.peak_bytes,
                         0, &total, &error),
         &error);
    return total;
}

static json_t *command_for(const struct job *job)
{
    const struct trace_input *input = &job->input;
    const char *words[16] = {"mapbench",       job->lists_build_ids ? "buildids" : "replay",
                             input->path.text, "--strategy",
                             job->strategy,    "--allocator",
                             job->allocator,   "--json"};
    size_t count = 8;
    if (job->lists_build_ids) {
        words[count++] = "--method";
        words[count++] = buildid_method_names[job->method];
    }
    if (*input->symfs.text) {
        words[count++] = "--symfs";
        words[count++] = input->symfs.text;
    }
    if (*input->kallsyms.text && !job->lists_build_ids) {
        words[count++] = "--kallsyms";
        words[count++] = input->kallsyms.text;
    }
    if (input->no_symbols && !job->lists_build_ids)
        words[count] = "--no-symbols";
    return json_command(words);
}

static void set_heap(json_t *result, const struct heap_counts *heap)
{
    result_set(result, "peak_heap_bytes", heap->peak_bytes);
    result_set(result, "peak_model_bytes", heap->peak_model_bytes);
    result_set(result, "allocations", heap->allocations);
    for (size_t kind = 0; kind < HEAP_KINDS; kind++)
        result_set(result, path_of("heap_%s_bytes", heap_kind_names[kind]).text,
                   heap->at_peak_by_kind[kind]);
}

static void set_replay(json_t *result, const struct outcome *outcome)
{
    const struct space_stats *spaces = &outcome->spaces;
    result_set(result, "inherited_maps", outcome->inherited_maps);
    result_set(result, "maps_copied", spaces->maps_copied);
    result_set(result, "cow_copies", spaces->cow_copies);
    result_set(result, "copies_avoided_by_exec", spaces->tables_spared_by_exec);
    result_set(result, "copies_avoided_unwritten",
               spaces->tables_lent - spaces->tables_copied - spaces->tables_spared_by_exec);
    result_set(result, "samples_located", outcome->located_samples);
    result_set(result, "samples_symbolized", outcome->symbolized_samples);
    result_set_real(result, "symbolized_percent",
                    percent_of(outcome->symbolized_samples, outcome->stats.samples));
    result_set(result, "samples_after_forgotten_exit", outcome->forgotten_samples);
    json_object_set_new(result, "attribution", json_sprintf("%016" PRIx64, outcome->attribution));
    result_set_timeline(result, "heap", "records", &outcome->live);
}

json_t *job_add_result(json_t *results, const char *workload, const struct job *job,
                       const struct outcome *survey)
{
    const char *method = buildid_method_names[job->method];
    struct path name = job->lists_build_ids
                           ? path_of("%s/buildids-%s/%s", workload, method, job->allocator)
                           : path_of("%s/%s/%s", workload, job->strategy, job->allocator);
    json_t *result = results_add(results, job->lists_build_ids ? "buildids" : "replay", name.text);
    json_set_name(result, "workload", workload);
    json_set_name(result, "strategy", job->strategy);
    json_set_name(result, "allocator", job->allocator);
    json_object_set_new(result, "command", command_for(job));
    result_set_trace(result, job->input.path.text, survey->trace_hash,
                     survey->stats.damage.count || job->input.is_cut_copy);
    result_set_counts(result, &survey->stats);
    set_heap(result, &survey->heap);
    if (job->lists_build_ids) {
        json_set_name(result, "method", method);
        result_set(result, "files", survey->files);
        result_set(result, "archive_bytes", survey->file_bytes);
    } else {
        set_replay(result, survey);
    }
    return result;
}

void job_add_run(json_t *results, json_t *result, const struct job *job,
                 const struct outcome *outcome)
{
    results_note_version(results, job->allocator, outcome->allocator_version);
    result_add_run(result, "peak_heap_bytes", outcome->heap.peak_bytes);
    result_add_run(result, "peak_rss_bytes", outcome->peak_rss_bytes);
    result_add_seconds(result, "wall_seconds", outcome->wall_seconds);
    if (outcome->held_bytes)
        result_add_run(result, "allocator_held_bytes", outcome->held_bytes);
}

json_t *job_measure(json_t *results, const char *workload, const struct job *job, uint64_t runs,
                    struct outcome *survey)
{
    job_run(job, survey);
    json_t *result = job_add_result(results, workload, job, survey);
    if (trace_is_pipe(job->input.path.text)) {
        job_add_run(results, result, job, survey);
        return result;
    }
    for (struct outcome outcome; runs--;) {
        job_repeat(job, survey, &outcome);
        job_add_run(results, result, job, &outcome);
    }
    return result;
}
