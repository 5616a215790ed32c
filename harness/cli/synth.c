#include "workloads/synth.h"
#include "cli/commands.h"

#include <stdlib.h>
#include <unistd.h>

static int run(const struct arguments *arguments)
{
    const struct shape *shape = choose(&shapes, arguments->operands.items[0]);
    const char *output = option_text(arguments, "output", NULL);
    if (!output || (same_text(output, "-") && isatty(STDOUT_FILENO)))
        die_of_usage(arguments, "synth needs -o FILE, or -o - into a pipe");
    struct synth_request request = {
        .shape = shape,
        .size.forks = option_number(arguments, "forks", shape->size.forks, 0, SYNTH_FORKS_MAX),
        .size.maps = option_number(arguments, "maps", shape->size.maps, 1, SYNTH_MAPS_MAX),
        .size.samples =
            option_number(arguments, "samples", shape->size.samples, 0, SYNTH_SAMPLES_MAX),
        .seed = option_number(arguments, "seed", SYNTH_DEFAULT_SEED, 0, UINT64_MAX),
        .depth = (unsigned)option_number(
            arguments, "depth", option_flag(arguments, "callchains") ? SYNTH_DEFAULT_DEPTH : 0, 1,
            SYNTH_DEPTH_MAX),
        .is_nested = option_flag(arguments, "nested"),
        .pipe_mode = option_flag(arguments, "pipe"),
        .publishes_jit_maps = true,
    };
    struct error error;
    if (same_text(output, "-")) {
        synth_stream(&request, stdout);
        return EXIT_SUCCESS;
    }
    claim_output(arguments, output, &synthetic_trace);
    claim_output(arguments, path_of("%s.kallsyms", output).text, &synthetic_kallsyms);
    must(synth_write(&request, output, &error), &error);
    return EXIT_SUCCESS;
}

const struct command synth_command = {
    .name = "synth",
    .operands = "SHAPE",
    .fewest_operands = 1,
    .most_operands = 1,
    .summary = "write a synthetic perf.data",
    .description =
        "Writes a trace that stock perf reads, with its symbols in FILE.symfs and\n"
        "FILE.kallsyms. The jit shape also writes 16 files /tmp/perf-PID.map, where perf\n"
        "looks for them. SHAPE is one of:",
    .operand_choices = &shapes,
    .example = "mapbench synth prefork --forks 5000 --maps 800 -o prefork.data",
    .options =
        (const struct option[]){
            {"output", 'o', "FILE", "the trace to write; - is standard output, without symbols"},
            {"forks", 0, "N", "forks, threads included (default: by shape)"},
            {"maps", 0, "N", "maps of the parent (default: by shape)"},
            {"samples", 0, "N", "samples (default: by shape)"},
            {"seed", 0, "N", "the same seed gives the same bytes (default: 1)"},
            {"callchains", 0, NULL, "give the samples call chains, as perf record -g does"},
            {"depth", 0, "N", "the same, with up to N user frames (default: 12)"},
            {"nested", 0, NULL, "make one chain of forks, in which each child forks the next"},
            {"pipe", 0, NULL, "write perf's pipe format, as -o - does"},
            {0},
        },
    .run = run,
};
