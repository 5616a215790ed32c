#include "bench/verify.h"
#include "base/file.h"
#include "cli/commands.h"

#include <inttypes.h>
#include <stdlib.h>

static void print_counterexample(const struct strategy *strategy,
                                 const struct counterexample *found)
{
    printf("%s: FAILED after this history of %zu events (pid/tid):\n", strategy->name,
           found->history.count);
    for (size_t i = 0; i < found->history.count; i++)
        printf("  %zu. %s\n", i + 1, history_describe(&found->history.events[i]).text);
    fputs("  ", stdout);
    print_name(found->verdict.fault, 0);
    putchar('\n');
}

static void save_histories(const char *folder, uint64_t first_seed, uint64_t count)
{
    static struct history history;
    struct error error;
    must(file_make_folder(folder, &error), &error);
    for (uint64_t seed = first_seed; seed < first_seed + count; seed++) {
        history_make(&history, seed);
        struct path path = path_of("%s/history-%" PRIu64 ".data", folder, seed);
        must(output_may_replace(path.text, &synthetic_trace, &error) &&
                 verify_save(&history, path.text, &error),
             &error);
    }
}

static int run(const struct arguments *arguments)
{
    static struct counterexample found;
    struct choices chosen = option_strategies(arguments);
    uint64_t histories =
                 option_number(arguments, "histories", VERIFY_DEFAULT_HISTORIES, 1, 100000000),
             seed = option_number(arguments, "seed", 0, 0, UINT32_MAX);
    const char *output = option_text(arguments, "output", NULL);
    bool only_plugins = option_flag(arguments, "plugin") && !option_flag(arguments, "strategy");
    int status = EXIT_SUCCESS;
    struct error error;
    if (output)
        claim_output(arguments, output, &synthetic_trace);
    if (option_flag(arguments, "save-all"))
        save_histories(option_text(arguments, "save-all", ""), seed, histories);
    choices_for_each(struct strategy, strategy, &chosen) {
        if (only_plugins && !strategy->plugin)
            continue;
        must(verify_strategy(strategy, seed, histories, &found, &error), &error);
        if (!*found.verdict.fault) {
            printf("%s: ok, in %s histories with %s samples in maps\n", strategy->name,
                   text_count(histories).text, text_count(found.verdict.located_samples).text);
            continue;
        }
        print_counterexample(strategy, &found);
        must(!output || status == EXIT_VERDICT || verify_save(&found.history, output, &error),
             &error);
        status = EXIT_VERDICT;
    }
    choices_free(&chosen);
    return status;
}

const struct command verify_command = {
    .name = "verify",
    .operands = "",
    .summary = "check strategies against a naive model",
    .description =
        "Runs seeded random histories of forks, mmaps, execs, exits and samples through each\n"
        "strategy, and compares every answer with that of a plain table of pages. On a wrong\n"
        "answer, a leak, a crash or an endless loop, it prints the shortest history that it\n"
        "can find, and exits 1.",
    .example = "mapbench verify --plugin ./mine.so -o failing.data",
    .options =
        (const struct option[]){
            {"strategy", 0, "NAME,...", "(default: those of the plug-ins, or else all)",
             &strategies},
            OPTION_PLUGIN,
            {"histories", 0, "N", "how many to try (default: 200)"},
            {"seed", 0, "N", "of the first history (default: 0)"},
            {"output", 'o', "FILE", "save the first failing history as a perf.data"},
            {"save-all", 0, "DIR", "save every history, to try on another reader"},
            {0},
        },
    .run = run,
};
