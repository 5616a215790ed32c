/* The commands that only read results. They are parsed here, like the rest, and done in Python. */
#include "base/file.h"
#include "cli/commands.h"
#include "cli/scripts.h"
#include "results/folder.h"

#include <unistd.h>

static const struct registry formats =
    REGISTRY("format", WORD("table"), WORD("markdown"), WORD("csv"), WORD("text"), WORD("json"));

static int forward(const struct arguments *arguments)
{
    struct words settings = {0};
    array_for_each(const struct given_option, given, &arguments->options) {
        const char *value = given->values[0];
        if (value && !*value)
            die_of_usage(arguments, "--%s needs %s, and was given an empty word",
                         given->option->name, given->option->value);
        if (given->option->choices)
            choose(given->option->choices, value);
        words_format(&settings, "%s=%s", given->option->name, value ? value : "");
    }
    array_for_each(const char *, operand, &arguments->operands)
        words_format(&settings, "results=%s", *operand);
    const char *folder = option_text(arguments, "output", NULL);
    struct error error;
    int lock = folder ? folder_lock(folder, &error) : -1;
    must(!folder || lock >= 0, &error);
    int status = script_run(arguments->command->name, &settings);
    file_close(lock);
    words_free(&settings);
    return status;
}

static bool is_junit_report(const char *path)
{
    return file_mentions(path, "<testsuite name=\"mapbench gate\"");
}

static bool is_bencher_report(const char *path)
{
    return file_starts_with(path, "{}\n") ||
           (file_starts_with(path, "{\n \"") && file_mentions(path, "\n   \"lower_value\": "));
}

/* The scripts append to a file that our own output goes to. */
static void check_report(const struct arguments *arguments, const char *option,
                         const struct output_kind *kind)
{
    const char *path = option_text(arguments, option, "-");
    if (!same_text(path, "-") && !file_is_same(path, file_path_of_fd(STDOUT_FILENO).text) &&
        !file_is_same(path, file_path_of_fd(STDERR_FILENO).text))
        claim_output(arguments, path, kind);
}

static int run_gate(const struct arguments *arguments)
{
    if (!option_flag(arguments, "budgets"))
        die_of_usage(arguments, "gate needs --budgets FILE");
    check_report(arguments, "junit",
                 &(struct output_kind){"a JUnit report of gate", is_junit_report});
    check_report(arguments, "bencher",
                 &(struct output_kind){"a Bencher report of gate", is_bencher_report});
    return forward(arguments);
}

const struct command gate_command = {
    .name = "gate",
    .operands = "RESULTS.json...",
    .fewest_operands = 1,
    .most_operands = SIZE_MAX,
    .summary = "check results against memory budgets",
    .description =
        "Checks the results of bench, replay, run or elf against a TOML file of budgets.\n"
        "Exits 1 if any is over, and 3 if a result or metric that it needs is missing.\n"
        "A FILE of - is standard input or output.",
    .example = "mapbench gate mapbench-results/results.json --budgets budgets.toml",
    .options =
        (const struct option[]){
            {"budgets", 'b', "FILE", "the budgets"},
            {"update", 0, NULL, "create the file or refresh its baselines; hand-set rules stay"},
            {"markdown", 0, "FILE", "also append a Markdown summary, as for $GITHUB_STEP_SUMMARY"},
            {"junit", 0, "FILE", "also write JUnit XML"},
            {"bencher", 0, "FILE", "also write the metrics in Bencher Metric Format"},
            {"verbose", 'v', NULL, "list the checks that pass too"},
            {0},
        },
    .run = run_gate,
};

#define OPTION_FORMAT                                                                          \
    {                                                                                          \
        "format", 'f', "NAME", "text keeps to 72 columns, for mail (default: table)", &formats \
    }
#define OPTION_REPORT                                                                 \
    {                                                                                 \
        "output", 'o', "DIR", "also write report.html, and the tables in each format" \
    }

const struct command render_command = {
    .name = "render",
    .operands = "RESULTS.json...",
    .fewest_operands = 1,
    .most_operands = SIZE_MAX,
    .summary = "make tables or the HTML report from saved results",
    .description = "Merges the results of one or more machines and prints their tables, without\n"
                   "measuring again.",
    .example = "mapbench render mapbench-results/results.json --format text",
    .options = (const struct option[]){OPTION_FORMAT, OPTION_REPORT, OPTION_WRAPPER, {0}},
    .run = forward,
};

static int run_diff(const struct arguments *arguments)
{
    option_real(arguments, "threshold", 0, 1e6);
    return forward(arguments);
}

const struct command diff_command = {
    .name = "diff",
    .operands = "OLD NEW",
    .fewest_operands = 2,
    .most_operands = 2,
    .summary = "compare two saved results",
    .description =
        "Pairs the results of two files or output folders by name, and shows what has\n"
        "changed beyond noise, with the stacks that grew where both have a heap profile.",
    .example = "mapbench diff base-results new-results --format markdown",
    .options =
        (const struct option[]){
            OPTION_FORMAT,
            OPTION_WRAPPER,
            OPTION_REPORT,
            {"threshold", 0, "PERCENT", "exit 1 if memory has grown this much, or a leak is new"},
            OPTION_ALL_TABLES,
            {0},
        },
    .run = run_diff,
};
