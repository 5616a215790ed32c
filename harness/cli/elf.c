#include "cli/commands.h"
#include "cli/present.h"
#include "elf/startup_cost.h"

#include <stdlib.h>

static int run(const struct arguments *arguments)
{
    struct study study;
    struct error error;
    present_open(&study, arguments, NULL);
    must(startup_cost_compare(&study.results, arguments->operands.items, arguments->operands.count,
                              option_flag(arguments, "measure"), &error),
         &error);
    present_close(&study, arguments);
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
