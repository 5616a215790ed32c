#include "cli/run_plan.h"

#include "base/text.h"
#include "cli/console.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    COMMANDS_MAX = 1000,
    VARIABLES_MAX = 16
};

#define TRACE_VARIABLE "trace"

struct variable {
    const char *name;
    struct words values;
    const char *value; /* in the combination at hand */
};

struct planner {
    const struct arguments *arguments;
    struct variable variables[VARIABLES_MAX];
    size_t variable_count;
};

static void add_word(struct words *words, const char *text)
{
    *array_push(HEAP_ANALYSIS, &words->list) = text ? heap_copy_text(HEAP_ANALYSIS, text) : NULL;
}

static void words_free(struct words *words)
{
    array_for_each(char *, word, &words->list)
        heap_free_text(HEAP_ANALYSIS, *word);
    array_free(HEAP_ANALYSIS, &words->list);
}

void run_plan_free(struct run_plan *plan)
{
    array_for_each(struct planned_command, command, &plan->commands) {
        heap_free_text(HEAP_ANALYSIS, command->name);
        words_free(&command->argv);
        words_free(&command->prepare);
    }
    array_free(HEAP_ANALYSIS, &plan->commands);
}

static bool is_placeholder(const char *at, const struct variable *variable)
{
    return at[0] == '{' && starts_with(at + 1, variable->name) &&
           at[1 + strlen(variable->name)] == '}';
}

static bool mentions(const char *text, const struct variable *variable)
{
    for (; text && *text; text++)
        if (is_placeholder(text, variable))
            return true;
    return false;
}

/* Follows a command line's quotes as a shell would. Returns whether `c` is itself a quote mark. */
static bool track_quote(char *quote, char c)
{
    bool is_mark = *quote ? c == *quote : c == '\'' || c == '"';
    if (is_mark)
        *quote = *quote ? '\0' : c; // NOLINT(*-narrowing-conversions)
    return is_mark;
}

/* A trace's path is one word whatever it holds, so it is quoted, outside any quotes around it. */
static void write_value(FILE *out, const struct variable *variable, char quote, bool for_shell)
{
    if (!for_shell || !same_text(variable->name, TRACE_VARIABLE)) {
        fputs(variable->value, out);
        return;
    }
    fprintf(out, "%.1s", &quote);
    text_write_shell_word(out, variable->value);
    fprintf(out, "%.1s", &quote);
}

static void substitute(const struct planner *planner, const char *template, bool for_shell,
                       FILE *out)
{
    char quote = '\0';
    for (const char *at = template; *at; at++) {
        const struct variable *variable = planner->variables,
                              *end = variable + planner->variable_count;
        while (variable < end && !is_placeholder(at, variable))
            variable++;
        if (variable < end) {
            write_value(out, variable, quote, for_shell);
            at += strlen(variable->name) + 1;
            continue;
        }
        if (*at == '\\' && at[1] && quote != '\'')
            fputc(*at++, out);
        else
            track_quote(&quote, *at);
        fputc(*at, out);
    }
}

/* Splits in place, honouring quotes and backslashes. Nothing is expanded. */
static void split(const struct planner *planner, char *line, struct words *words)
{
    for (char *at = line; *(at += strspn(at, " \t\n"));) {
        char *word = at, *to = at, quote = '\0';
        for (; *at && (quote || !strchr(" \t\n", *at)); at++) {
            if (*at == '\\' && at[1] && (!quote || (quote == '"' && strchr("\"\\$`", at[1]))))
                *to++ = *++at;
            else if (!quote && strchr("|&;<>", *at))
                die_of_usage(planner->arguments, "'%c' needs a shell: add --shell sh, or quote it",
                             *at);
            else if (!track_quote(&quote, *at))
                *to++ = *at;
        }
        if (quote)
            die_of_usage(planner->arguments, "a command has an unclosed %c", quote);
        at += *at != '\0';
        *to = '\0';
        add_word(words, word);
    }
}

static struct words words_for(const struct planner *planner, const char *template)
{
    struct words words = {0};
    if (!template)
        return words;
    char *line;
    size_t size;
    FILE *out = heap_checked(open_memstream(&line, &size));
    substitute(planner, template, true, out);
    fclose(out);

    const char *shell = option_text(planner->arguments, "shell", "none");
    if (same_text(shell, "none")) {
        split(planner, line, &words);
    } else {
        add_word(&words, shell);
        add_word(&words, "-c");
        add_word(&words, line);
    }
    free(line);
    if (!words.list.count)
        die_of_usage(planner->arguments, "a command is empty");
    add_word(&words, NULL);
    return words;
}

/* A name must say which combination it is, whether or not its template does. */
static char *name_for(const struct planner *planner, const char *template)
{
    char *text;
    size_t size;
    FILE *out = heap_checked(open_memstream(&text, &size));
    substitute(planner, template, false, out);
    for (size_t i = 0; i < planner->variable_count; i++)
        if (planner->variables[i].values.list.count > 1 &&
            !mentions(template, &planner->variables[i]))
            fprintf(out, " (%s)", planner->variables[i].value);
    fclose(out);
    char *name = heap_copy_text(HEAP_ANALYSIS, text);
    free(text);
    return name;
}

static struct variable *add_variable(struct planner *planner, const char *name)
{
    const struct arguments *arguments = planner->arguments;
    if (planner->variable_count == VARIABLES_MAX)
        die_of_usage(arguments, "more parameters than the limit of %d", VARIABLES_MAX);
    struct variable *variable = &planner->variables[planner->variable_count++];
    variable->name = name;
    bool is_used = mentions(option_text(arguments, "prepare", NULL), variable);
    array_for_each(const char *, template, &arguments->operands)
        is_used |= mentions(*template, variable);
    if (!is_used)
        die_of_usage(arguments, "no command has the placeholder {%s}", name);
    return variable;
}

static void read_variables(struct planner *planner)
{
    const struct arguments *arguments = planner->arguments;
    const struct given_option *given;
    struct variable *traces =
        option_flag(arguments, "trace") ? add_variable(planner, TRACE_VARIABLE) : NULL;
    for (size_t i = 0; traces && (given = option_nth(arguments, "trace", i)); i++) {
        if (access(given->values[0], R_OK) != 0)
            die_with(ERROR_INPUT, "--trace %s: %s", given->values[0], strerror(errno));
        add_word(&traces->values, given->values[0]);
    }
    array_for_each(const char *, template, &arguments->operands) {
        if (!traces && strstr(*template, "{" TRACE_VARIABLE "}"))
            die_of_usage(arguments, "the placeholder {" TRACE_VARIABLE "} needs --trace FILE");
    }
    for (size_t i = 0; (given = option_nth(arguments, "parameter-list", i)); i++) {
        struct variable *variable = add_variable(planner, given->values[0]);
        char *list = heap_checked(strdup(given->values[1]));
        for (char *rest = list; rest;)
            add_word(&variable->values, strsep(&rest, ","));
        free(list);
    }
}

/* An option given once holds for all commands; else there is one for each. */
static const char *option_for(const struct arguments *arguments, const char *name, size_t command,
                              bool is_shared)
{
    size_t count = option_count(arguments, name);
    if (count > arguments->operands.count ||
        (is_shared && count > 1 && count != arguments->operands.count))
        die_of_usage(arguments, "--%s is given %zu times for %zu commands", name, count,
                     arguments->operands.count);
    const struct given_option *given =
        option_nth(arguments, name, is_shared && count == 1 ? 0 : command);
    /* In `./old -n x ./new`, nothing says which of the two is meant. */
    if (given && !is_shared && count < arguments->operands.count &&
        given->operands_before > command)
        die_of_usage(arguments, "--%s %s could mean either of two commands; name them all", name,
                     given->values[0]);
    return given ? given->values[0] : NULL;
}

struct run_plan run_plan_make(const struct arguments *arguments)
{
    struct planner planner = {.arguments = arguments};
    read_variables(&planner);
    size_t templates = arguments->operands.count, total = templates;
    for (size_t i = 0; i < planner.variable_count && total <= COMMANDS_MAX; i++)
        total *= planner.variables[i].values.list.count;
    if (total > COMMANDS_MAX)
        die_of_usage(arguments, "more commands than the limit of %d", COMMANDS_MAX);
    /* Commands are compared on equal parameters. A lone command is compared across them,
     * by trace. */
    size_t group = templates > 1 ? templates : total / MAX(option_count(arguments, "trace"), 1);

    struct run_plan plan = {0};
    for (size_t position = 0; position < total; position++) {
        size_t template = position % templates, combination = position / templates;
        for (size_t i = planner.variable_count; i-- > 0;
             combination /= planner.variables[i].values.list.count)
            planner.variables[i].value =
                planner.variables[i]
                    .values.list.items[combination % planner.variables[i].values.list.count];
        const char *line = arguments->operands.items[template],
                   *name = option_for(arguments, "command-name", template, false);
        *array_push(HEAP_ANALYSIS, &plan.commands) = (struct planned_command){
            .name = name_for(&planner, name ? name : line),
            .argv = words_for(&planner, line),
            .prepare = words_for(&planner, option_for(arguments, "prepare", template, true)),
            .reference = position / group * group,
        };
    }
    for (size_t i = 0; i < planner.variable_count; i++)
        words_free(&planner.variables[i].values);
    return plan;
}
