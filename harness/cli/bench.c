#include "bench/bench.h"
#include "cli/commands.h"
#include "cli/present.h"
#include "explain/perf_version.h"
#include "process/preload.h"

#include <stdlib.h>
#include <unistd.h>

static void check_operands(const struct arguments *arguments)
{
    if (option_flag(arguments, "workload") && arguments->operands.count)
        die_of_usage(arguments,
                     "--workload chooses among the default workloads, so it takes no TRACE");
    array_for_each(const char *, trace, &arguments->operands) {
        if (registry_find(&workloads, *trace) && access(*trace, F_OK) != 0)
            die_of_usage(arguments, "there is no trace %s; did you mean --workload %s?", *trace,
                         *trace);
    }
}

static int run(const struct arguments *arguments)
{
    struct study study;
    struct namer namer = {0};
    struct choices asked = option_strategies(arguments),
                   chosen = option_choices(arguments, "workload", "all");
    struct bench bench = {
        .study = &study,
        .namer = &namer,
        .strategies = bench_strategies(&asked),
        .allocators = option_allocators(arguments, "all"),
        .symbols = option_symbols(arguments),
        .runs = option_number(arguments, "runs", 3, 1, RUNS_MAX),
    };
    present_open(&study, arguments, option_text(arguments, "output", DEFAULT_OUTPUT_FOLDER));
    check_operands(arguments);
    if (!option_flag(arguments, "no-stock-perf"))
        bench.perf_version = installed_perf_version();
    registry_for_each(struct allocator, allocator, &allocators) {
        if (allocator->profiler && !option_flag(arguments, "no-profiles") &&
            preload_is_installed(allocator))
            choices_add(&bench.profiled_allocators, allocator);
    }

    struct error error;
    bool done = bench_verify(&bench, &error) &&
                preload_keep_installed(&bench.allocators, option_insists_on_allocators(arguments),
                                       &error) &&
                (arguments->operands.count ? bench_traces(&bench, arguments->operands.items,
                                                          arguments->operands.count, &error)
                                           : bench_workloads(&bench, &chosen, &error));
    present_must(&study, done, &error);
    present_close(&study, arguments);
    namer_free(&namer);
    choices_free(&asked);
    choices_free(&chosen);
    choices_free(&bench.strategies);
    choices_free(&bench.allocators);
    choices_free(&bench.profiled_allocators);
    return EXIT_SUCCESS;
}

const struct command bench_command = {
    .name = "bench",
    .operands = "[TRACE...]",
    .most_operands = SIZE_MAX,
    .summary = "compare the strategies under each allocator",
    .description =
        "Measures each strategy under each allocator, on the given traces or else on the\n"
        "default workloads, and always beside its reference: array for today's perf, perf\n"
        "for 6.1. Writes results.json, report.html and heap profiles to DIR.",
    .example = "mapbench bench perf.data --strategy array-lent,lean -o mapbench-results",
    .options =
        (const struct option[]){
            {"output", 'o', "DIR", "the folder to write (default: " DEFAULT_OUTPUT_FOLDER ")"},
            {"strategy", 0, "NAME,...", "(default: all)", &strategies},
            OPTION_PLUGIN,
            {"allocator", 0, "NAME,...", "or paths of libraries (default: all that are installed)",
             &allocators},
            {"workload", 0, "NAME,...", "(default: all)", &workloads},
            {"runs", 'r', "N", "measured runs of each, whose median is shown (default: 3)"},
            {"no-profiles", 0, NULL, "take no heap profiles, which are most of the time"},
            {"no-stock-perf", 0, NULL, "do not measure the installed perf on recordings"},
            OPTION_WRAPPER,
            OPTION_JSON,
            OPTIONS_FOR_SYMBOLS,
            {0},
        },
    .run = run,
};
