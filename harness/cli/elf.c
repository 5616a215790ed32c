#include "cli/commands.h"
#include "cli/resources.h"
#include "measure/footprint.h"

#include <stdlib.h>

static int run(const struct arguments *arguments)
{
    const char *const *paths = arguments->operands.items;
    size_t count = arguments->operands.count;
    /* A gate goes by the name, which should not depend on where the file was built. */
    bool names_differ = count == 1 || !same_text(base_name(paths[0]), base_name(paths[1]));
    json_t *results = results_for(arguments), *first = NULL;
    for (size_t i = 0; i < count; i++) {
        struct error error;
        json_t *result = results_add(results, "elf", names_differ ? base_name(paths[i]) : paths[i]);
        json_object_set_new(result, "command", json_command(arguments->line));
        must(footprint_describe(result, paths[i], &error), &error);
        must(!option_flag(arguments, "measure") || footprint_measure(result, paths[i], &error),
             &error);
        if (first)
            json_object_set(result, "reference", json_object_get(first, "name"));
        first = result;
    }
    present(results, NULL, option_flag(arguments, "json"));
    json_decref(results);
    return EXIT_SUCCESS;
}

const struct command elf_command = {
    .name = "elf",
    .operands = "FILE [FILE]",
    .fewest_operands = 1,
    .most_operands = 2,
    .summary = "show a binary's sizes and relocations, or the difference of two",
    .description =
        "Prints sizes by segment and section, the dynamic relocations, the 4 KiB pages that\n"
        "they dirty, and the symbols that cause most. Nothing is run without --measure.",
    .example = "mapbench elf /usr/bin/perf --measure",
    .options =
        (const struct option[]){
            {"measure", 0, NULL, "also run the program as far as main, and count its dirty pages"},
            OPTION_JSON,
            {0},
        },
    .run = run,
};
