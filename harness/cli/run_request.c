#include "cli/run_request.h"

#include "base/path.h"
#include "cli/console.h"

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
