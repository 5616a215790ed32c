#include "rescue/slim.h"
#include "cli/commands.h"
#include "replay/warnings.h"

#include <stdlib.h>

static int run(const struct arguments *arguments)
{
    const char *trace = arguments->operands.items[0],
               *output = option_text(arguments, "output", "-");
    if (same_text(output, "-"))
        die_of_usage(arguments, "slim needs -o FILE");
    claim_output(arguments, output, &slimmed_trace);
    struct slim_summary summary;
    struct error error;
    progress("Slimming the trace");
    struct trace_input input = option_input(arguments, trace);
    struct symbol_options binaries = input_symbol_options(&input);
    bool unwinds = option_flag(arguments, "unwind");
    must(slim(trace, output, unwinds ? &binaries : NULL, &summary, &error), &error);
    progress_clear();
    input_share_symbols(trace, output);

    struct replay_totals totals = {.trace = summary.stats, .unwound = summary.unwound};
    warn_about_replay(trace, &totals, NULL);
    if (unwinds)
        warn_about_stacks(&totals, false);
    if (summary.stats.has_aux_data)
        warn("decoding this trace's AUX data may need any map, so all were kept and nothing is "
             "saved");
    else if (summary.has_user_stacks && !unwinds)
        warn("DWARF unwinding may need any map, so sampled processes and their ancestors keep all "
             "of theirs; --unwind does it now instead");
    fputs("Wrote ", stdout);
    print_name(output, 0);
    printf("; all %s samples resolve as before.\n", text_count(summary.stats.samples).text);
    printf("  forks that copy nothing now   %12s\n", text_count(summary.flagged_forks).text);
    printf("  forks left as they were       %12s\n", text_count(summary.kept_forks).text);
    printf("  inherited maps before         %12s\n", text_count(summary.inherited_before).text);
    printf("  inherited or announced now    %12s\n",
           text_count(summary.inherited_after + summary.announced_maps).text);
    return EXIT_SUCCESS;
}

const struct command slim_command = {
    .name = "slim",
    .operands = "TRACE",
    .fewest_operands = 1,
    .most_operands = 1,
    .summary = "rewrite a trace so that stock perf needs less memory for it",
    .description =
        "Writes the same samples in a file whose forks copy no maps: each child is given\n"
        "only the inherited maps that it needs. The output is replayed and compared with\n"
        "the input before it takes its name. TRACE is a file or a directory, not a pipe.\n"
        "A synthetic trace's symbols are linked to FILE.symfs and FILE.kallsyms.",
    .example = "mapbench slim perf.data -o slim.data",
    .options = (const struct option[]){{"output", 'o', "FILE", "the trace to write"},
                                       {"unwind", 0, NULL,
                                        "replace each copy of a user stack by its call chain"},
                                       OPTION_SYMFS,
                                       {0}},
    .run = run,
};
