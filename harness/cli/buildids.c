#include "cli/commands.h"
#include "cli/job.h"

#include <stdlib.h>

static void print_results(const struct arguments *arguments, const struct job *job,
                          const struct file_list *list)
{
    struct outcome survey;
    json_t *results = results_for(arguments);
    json_t *result =
        job_measure(results, trace_label(arguments->operands.items[0]).text, job, 1, &survey);
    json_object_set_new(result, "files", json_array());
    for (size_t i = 0; i < list->files.count; i++) {
        const struct listed_file *file = table_at(&list->files, i);
        json_append_to(result, "files",
                       json_pack("{s:s, s:o, s:I}", "build_id", build_id_format(&file->id).hex,
                                 "path", json_name(names_text(&list->paths, file->path)), "bytes",
                                 (json_int_t)file->bytes));
    }
    results_print(results, stdout);
    json_decref(results);
}

static void print_list(const struct file_list *list)
{
    for (size_t i = 0; i < list->files.count; i++) {
        const struct listed_file *file = table_at(&list->files, i);
        printf("%-*s ", 2 * BUILD_ID_BYTES, build_id_format(&file->id).hex);
        print_name(names_text(&list->paths, file->path), 0);
        putchar('\n');
    }
}

static int run(const struct arguments *arguments)
{
    struct choices methods = {
        .what = "method",
        .count = METHOD_COUNT,
        .names = {buildid_method_names[METHOD_HITS], buildid_method_names[METHOD_MMAPS]}};
    const char *trace = arguments->operands.items[0];
    const struct strategy *strategy = option_strategy(arguments, STRATEGY_LEAN);
    struct trace_input input = trace_input_for(arguments, trace);
    struct job job = job_new(&input, strategy, option_allocator(arguments));
    job.lists_build_ids = true;
    job.method = (enum buildid_method)choose_one(
        &methods, option_text(arguments, "method", methods.names[METHOD_HITS]));
    if (option_flag(arguments, "json"))
        trace_make_rereadable(&job.input);

    struct symbol_options options = trace_symbol_options(&job.input);
    struct file_list list;
    struct error error;
    must(buildids_list(&list, job.input.path.text, job.method, strategy, &options, &error), &error);
    warn_about_trace(trace, &list.stats, list.forgotten_samples, NULL);
    if (option_flag(arguments, "json"))
        print_results(arguments, &job, &list);
    else
        print_list(&list);
    file_list_free(&list);
    return EXIT_SUCCESS;
}

const struct command buildids_command = {
    .name = "buildids",
    .operands = "TRACE",
    .fewest_operands = 1,
    .most_operands = 1,
    .summary = "list the files that a trace needs, with their build-ids",
    .description =
        "Does the closing pass of perf record, and prints a build-id and a path per line.\n"
        "An id comes from the trace, else from the file here; it is blank if neither has one.",
    .example = "mapbench buildids perf.data --method mmaps",
    .options =
        (const struct option[]){
            {"method", 0, "NAME",
             "hits: files that samples fall in (default); mmaps: all mapped files"},
            {"strategy", 0, "NAME",
             "for hits: clone, perf, shared, skip-exec or lean (default: lean)"},
            {"json", 0, NULL, "also measure the pass, and print the results as JSON"},
            {"allocator", 0, "NAME",
             "for --json: glibc, tcmalloc, jemalloc or mimalloc (default: glibc)"},
            OPTION_SYMFS,
            {0},
        },
    .run = run,
};
