/* The commands that only read results. They are parsed here, like the rest, and done in Python. */
#include "cli/commands.h"
#include "cli/resources.h"

static int forward(const struct arguments *arguments)
{
    ARRAY(char *) words = {0};
    *array_push(HEAP_ANALYSIS, &words) = heap_copy_text(HEAP_ANALYSIS, arguments->command->name);
    array_for_each(const struct given_option, given, &arguments->options) {
        const char *value = given->values[0];
        if (value && !*value)
            die_of_usage(arguments, "--%s needs %s, and was given an empty word",
                         given->option->name, given->option->value);
        struct path word =
            path_of("--%s%s%s", given->option->name, value ? "=" : "", value ? value : "");
        *array_push(HEAP_ANALYSIS, &words) = heap_copy_text(HEAP_ANALYSIS, word.text);
    }
    *array_push(HEAP_ANALYSIS, &words) = heap_copy_text(HEAP_ANALYSIS, "--");
    array_for_each(const char *, operand, &arguments->operands)
        *array_push(HEAP_ANALYSIS, &words) = heap_copy_text(HEAP_ANALYSIS, *operand);
    *array_push(HEAP_ANALYSIS, &words) = NULL;

    int status = script_run((const char *const *)words.items);
    array_for_each(char *, word, &words)
        heap_free_text(HEAP_ANALYSIS, *word);
    array_free(HEAP_ANALYSIS, &words);
    return status;
}

static int run_gate(const struct arguments *arguments)
{
    if (!option_flag(arguments, "budgets"))
        die_of_usage(arguments, "gate needs --budgets FILE");
    return forward(arguments);
}

static int run_render(const struct arguments *arguments)
{
    static const struct choices formats = {
        .what = "format", .count = 5, .names = {"table", "markdown", "csv", "text", "json"}};
    choose_one(&formats, option_text(arguments, "format", formats.names[0]));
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
        "Exits 1 if any is over, and 3 if a result or metric that it needs is missing.",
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

const struct command render_command = {
    .name = "render",
    .operands = "RESULTS.json...",
    .fewest_operands = 1,
    .most_operands = SIZE_MAX,
    .summary = "make tables or the HTML report from saved results",
    .description = "Merges the results of one or more machines and prints their tables, without\n"
                   "measuring again. The text format keeps to 72 columns, for a commit message.",
    .example = "mapbench render mapbench-results/results.json --format text",
    .options =
        (const struct option[]){
            {"format", 'f', "NAME", "table, markdown, csv, text or json (default: table)"},
            {"output", 'o', "DIR", "also write report.html, and the tables in each format"},
            {0},
        },
    .run = run_render,
};
