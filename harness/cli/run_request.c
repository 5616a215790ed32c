#include "cli/run_request.h"

#include "base/path.h"
#include "cli/console.h"
#include "run/settings.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

static void read_variables(const struct arguments *arguments, struct variables *variables)
{
    const struct given_option *given;
    for (size_t i = 0; (given = option_nth(arguments, "trace", i)); i++) {
        struct path full;
        const char *trace = given->values[0];
        if (access(trace, R_OK) != 0)
            die_with(ERROR_INPUT, "--trace %s: %s", trace, strerror(errno));
        /* A revision's commands run elsewhere. */
        bool moves = option_flag(arguments, "revisions") && realpath(trace, full.text);
        words_add(&variables_get(variables, TRACE_VARIABLE)->values, moves ? full.text : trace);
    }
    for (size_t i = 0; (given = option_nth(arguments, "parameter-list", i)); i++)
        words_split_list(&variables_get(variables, given->values[0])->values, given->values[1]);
}

/* In `./old -n x ./new`, nothing says which of the two is meant. */
static void check_names(const struct arguments *arguments, size_t count)
{
    for (size_t i = 0; i < count && count < arguments->operands.count; i++) {
        const struct given_option *given = option_nth(arguments, "command-name", i);
        if (given->operands_before > i)
            die_of_usage(arguments,
                         "--command-name %s could mean either of two commands; name them all",
                         given->values[0]);
    }
}

struct run_plan run_request_plan(const struct arguments *arguments)
{
    const char *shell = option_text(arguments, "shell", "none");
    struct run_request request = {
        .names = option_words(arguments, "command-name"),
        .prepares = option_words(arguments, "prepare"),
        .setups = option_words(arguments, "setup"),
        .loads = option_words(arguments, "load"),
        .settings = option_words(arguments, "env"),
        .shell = same_text(shell, "none") ? NULL : shell,
    };
    array_for_each(const char *, command, &arguments->operands)
        words_add(&request.commands, *command);
    read_variables(arguments, &request.variables);
    check_names(arguments, request.names.list.count);
    struct run_plan plan;
    struct error error;
    if (!run_plan_make(&plan, &request, &error))
        die_of_usage(arguments, "%s", error.text);
    run_request_free(&request);
    return plan;
}

const char *run_request_line(const struct arguments *arguments, bool with_output,
                             struct words *kept)
{
    struct words words = {0};
    const struct given_option *given = arguments->options.items,
                              *end = given + arguments->options.count;
    for (size_t at = 0; arguments->line[at];) {
        while (given < end && given->first_word < at)
            given++;
        const char *name = given < end && given->first_word == at ? given->option->name : "";
        if (same_text(name, "env") && !setting_is_public(given->values[0])) {
            words_add(&words, "--env");
            words_format(&words, "%.*s", (int)strcspn(given->values[0], "="), given->values[0]);
            at += given->words;
        } else if (same_text(name, "output") && !with_output) {
            at += given->words;
        } else {
            words_add(&words, arguments->line[at++]);
        }
    }
    const char *line = words_add_command_line(kept, words_argv(&words));
    words_free(&words);
    return line;
}
