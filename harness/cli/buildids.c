#include "bench/replays.h"
#include "cli/commands.h"
#include "cli/present.h"
#include "replay/warnings.h"

#include <stdlib.h>

static void print_results(const struct arguments *arguments, const struct job *job,
                          const struct file_list *list)
{
    struct study study;
    struct outcome survey;
    struct error error;
    present_open(&study, arguments, NULL);
    struct result *result = replays_measure(&study, input_label(arguments->operands.items[0]).text,
                                            job, 1, &survey, &error);
    must(result, &error);
    result_list_files(result, list);
    present_close(&study, arguments);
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
    const char *trace = arguments->operands.items[0];
    struct trace_input input;
    struct job job = {&input, option_strategy(arguments, "lean"), option_allocator(arguments),
                      .method = option_choice(arguments, "method", "hits")};
    struct error error;
    input = option_input(arguments, trace);
    must(!option_flag(arguments, "json") || input_make_rereadable(&input, &error), &error);

    struct symbol_options options = input_symbol_options(&input);
    struct file_list list;
    must(buildids_list(&list, input.path.text, job.method, job.strategy, &options, &error), &error);
    warn_about_replay(trace, &list.totals, NULL);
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
             "hits: files that samples fall in (default); mmaps: all mapped files",
             &buildid_methods},
            {"strategy", 0, "NAME", "for hits (default: lean)", &strategies},
            OPTION_PLUGIN,
            {"json", 0, NULL, "also measure the pass, and print the results as JSON"},
            {"allocator", 0, "NAME", "for --json (default: glibc)", &allocators},
            OPTION_SYMFS,
            {0},
        },
    .run = run,
};
