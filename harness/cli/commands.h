/* The commands, and the options that several of them have. */
#pragma once

#include "allocators/allocator.h"
#include "base/output.h"
#include "cli/console.h"
#include "cli/options.h"
#include "replay/input.h"

extern const struct command bench_command, buildids_command, diff_command, elf_command,
    explain_command, gate_command, render_command, replay_command, report_command, run_command,
    slim_command, synth_command, verify_command;

#define DEFAULT_OUTPUT_FOLDER "mapbench-results"
#define RUNS_MAX 1000

// clang-format off
#define OPTION_JSON {"json", 0, NULL, "print the results as JSON"}
#define OPTION_ALL_TABLES {"verbose", 'v', NULL, "print every table, not only the short answer"}
#define OPTION_SYMFS {"symfs", 0, "DIR", "look for binaries under DIR (default: synth's TRACE.symfs)"}
#define OPTIONS_FOR_SYMBOLS \
    OPTION_SYMFS, \
    {"kallsyms", 0, "FILE", "take kernel symbols from FILE (default: synth's TRACE.kallsyms)"}, \
    {"no-symbols", 0, NULL, "load no symbols"}
#define OPTION_PARAMETERS {"parameters", 0, NULL, "keep C++ parameters in names, so that overloads stay apart"}
#define OPTION_PLUGIN {"plugin", 0, "FILE", "load more strategies; STORAGE+POLICY names any combination", .repeats = true}
#define OPTION_WRAPPER {"wrapper", 0, "PATTERN", "blame the callers of such functions, as for xmalloc", .repeats = true}
// clang-format on

struct symbol_options option_symbols(const struct arguments *arguments);

/* The trace at `path`, with its symbols. */
struct trace_input option_input(const struct arguments *arguments, const char *path);

/* For every file that an option names. Dies if it is an input, or a file of another kind. */
void claim_output(const struct arguments *arguments, const char *output,
                  const struct output_kind *kind);

/* Both load any plug-ins first. The first of their storages takes the place of `fallback`. */
const struct strategy *option_strategy(const struct arguments *arguments, const char *fallback);
struct choices option_strategies(const struct arguments *arguments);

/* A word with a slash or ".so" in it is the path of a library. */
const struct allocator *option_allocator(const struct arguments *arguments);

struct choices option_allocators(const struct arguments *arguments, const char *fallback);

/* Whether they were asked for by name, and so must be installed. */
bool option_insists_on_allocators(const struct arguments *arguments);
