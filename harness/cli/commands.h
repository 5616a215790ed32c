/* The commands, and the options that several of them have. */
#pragma once

#include "allocators/allocator.h"
#include "cli/console.h"
#include "cli/options.h"
#include "measure/results.h"
#include "model/strategy.h"

extern const struct command bench_command, buildids_command, elf_command, explain_command,
    gate_command, render_command, replay_command, report_command, run_command, slim_command,
    synth_command;

#define DEFAULT_OUTPUT_FOLDER "mapbench-results"
#define RUNS_MAX 1000

// clang-format off
#define OPTION_JSON {"json", 0, NULL, "print the results as JSON"}
#define OPTION_SYMFS {"symfs", 0, "DIR", "look for binaries under DIR (default: synth's TRACE.symfs)"}
#define OPTIONS_FOR_SYMBOLS \
    OPTION_SYMFS, \
    {"kallsyms", 0, "FILE", "take kernel symbols from FILE (default: synth's TRACE.kallsyms)"}, \
    {"no-symbols", 0, NULL, "load no symbols"}
// clang-format on

struct choices strategy_choices(void);
struct choices allocator_choices(void);

/* The --strategy or --allocator of a command that takes one. */
const struct strategy *option_strategy(const struct arguments *arguments,
                                       const struct strategy *fallback);
const struct allocator *option_allocator(const struct arguments *arguments);

/* Empty results that record this command line. */
json_t *results_for(const struct arguments *arguments);
