#include "run/run_plan.h"

#include "base/path.h"
#include "run/settings.h"

#include <stdlib.h>

enum {
    COMMANDS_MAX = 1000
};

void run_request_free(struct run_request *request)
{
    struct words *lists[] = {&request->commands, &request->names, &request->prepares,
                             &request->setups,   &request->loads, &request->settings};
    for (size_t i = 0; i < LENGTH(lists); i++)
        words_free(lists[i]);
    variables_free(&request->variables);
}

void run_plan_free(struct run_plan *plan)
{
    array_for_each(struct planned_command, command, &plan->commands) {
        struct words *lists[] = {&command->argv, &command->prepare,  &command->setup,
                                 &command->load, &command->settings, &command->shown_settings};
        for (size_t i = 0; i < LENGTH(lists); i++)
            words_free(lists[i]);
    }
    array_free(HEAP_ANALYSIS, &plan->commands);
    words_free(&plan->names);
}

static bool is_used(const struct run_request *request, const char *name)
{
    const struct words *lists[] = {&request->commands, &request->prepares, &request->setups,
                                   &request->loads, &request->settings};
    for (size_t i = 0; i < LENGTH(lists); i++) {
        array_for_each(char *const, template, &lists[i]->list) {
            if (template_mentions(*template, name))
                return true;
        }
    }
    return false;
}

static bool check_count(const struct run_request *request, const char *option, size_t count,
                        bool may_be_fewer, struct error *error)
{
    size_t commands = request->commands.list.count;
    return count <= 1 || count == commands || (may_be_fewer && count < commands) ||
           fail_input(error, "--%s is given %zu times for %zu commands", option, count, commands);
}

/* Gives the number of commands, and of traces or else 1. */
static bool check_request(const struct run_request *request, size_t *total, size_t *traces,
                          struct error *error)
{
    *total = request->commands.list.count;
    *traces = 0;
    array_for_each(const struct variable, variable, &request->variables.list) {
        if (!is_used(request, variable->name))
            return fail_input(error, "no command has the placeholder {%s}", variable->name);
        if (same_text(variable->name, TRACE_VARIABLE))
            *traces = variable->values.list.count;
        *total = MIN(*total * variable->values.list.count, COMMANDS_MAX + 1);
    }
    if (!*traces && is_used(request, TRACE_VARIABLE))
        return fail_input(error, "the placeholder {" TRACE_VARIABLE "} needs --trace FILE");
    array_for_each(char *const, setting, &request->settings.list) {
        if (starts_with(*setting, "LD_PRELOAD=") || same_text(*setting, "LD_PRELOAD") ||
            **setting == '=')
            return fail_input(error, "--env takes NAME=VALUE, other than LD_PRELOAD");
        if (!strchr(*setting, '=') && !getenv(*setting))
            return fail_input(
                error, "--env takes NAME=VALUE, or the name of a variable that is set; '%s' is not",
                *setting);
    }
    *traces = MAX(*traces, 1);
    return (*total <= COMMANDS_MAX ||
            fail_input(error, "more commands than the limit of %d", COMMANDS_MAX)) &&
           check_count(request, "command-name", request->names.list.count, true, error) &&
           check_count(request, "prepare", request->prepares.list.count, false, error) &&
           check_count(request, "setup", request->setups.list.count, false, error) &&
           check_count(request, "load", request->loads.list.count, false, error);
}

static bool make_argv(struct words *argv, const struct run_request *request,
                      const struct words *templates, size_t position, const char *shell,
                      struct error *error)
{
    if (!templates->list.count)
        return true;
    struct words line = {0};
    template_fill(&line, templates->list.items[position % templates->list.count],
                  &request->variables, true);
    bool made = true;
    if (shell) {
        words_add(argv, shell);
        words_add(argv, "-c");
        words_add(argv, line.list.items[0]);
    } else {
        made = words_split_command_line(argv, line.list.items[0], error);
    }
    words_free(&line);
    return made && (argv->list.count || fail_input(error, "a command is empty"));
}

/* A name must say which combination it is, whether or not its template does. */
static const char *make_name(struct words *names, const struct run_request *request,
                             size_t position)
{
    const struct words *templates =
        position < request->names.list.count ? &request->names : &request->commands;
    const char *template = templates->list.items[position];
    const char *name = template_fill(names, template, &request->variables, false);
    array_for_each(const struct variable, variable, &request->variables.list) {
        if (variable->values.list.count > 1 && !template_mentions(template, variable->name))
            name = words_format(names, "%s (%s)", name, variable->value);
    }
    return name;
}

static void add_setting(struct planned_command *command, const char *template,
                        const struct variables *variables)
{
    const char *setting =
        strchr(template, '=')
            ? template_fill(&command->settings, template, variables, false)
            : words_format(&command->settings, "%s=%s", template, getenv(template));
    if (setting_is_public(template) || setting_tunes_memory(setting)) {
        words_add(&command->shown_settings, setting);
        return;
    }
    /* Its parameters still tell one command from another. */
    struct path shown = path_of("%.*s=" HIDDEN_VALUE, (int)strcspn(setting, "="), setting);
    array_for_each(const struct variable, variable, &variables->list) {
        if (template_mentions(template, variable->name))
            shown = path_of("%s %s=%s", shown.text, variable->name, variable->value);
    }
    words_add(&command->shown_settings, shown.text);
}

bool run_plan_make(struct run_plan *plan, struct run_request *request, struct error *error)
{
    *plan = (struct run_plan){0};
    size_t templates = request->commands.list.count, total, traces;
    if (!check_request(request, &total, &traces, error))
        return false;
    /* Commands are compared on equal parameters. A lone command is compared across them, by trace.
     */
    size_t group = templates > 1 ? templates : total / traces;
    const char *shell = request->shell, *helpers_shell = shell ? shell : "sh";
    for (size_t position = 0; position < total; position++) {
        size_t which = position % templates;
        variables_select(&request->variables, position / templates);
        struct planned_command *command = array_push(HEAP_ANALYSIS, &plan->commands);
        *command = (struct planned_command){make_name(&plan->names, request, which),
                                            .reference = position / group * group};
        array_for_each(char *const, setting, &request->settings.list)
            add_setting(command, *setting, &request->variables);
        if (!make_argv(&command->argv, request, &request->commands, which, shell, error) ||
            !make_argv(&command->prepare, request, &request->prepares, which, shell, error) ||
            !make_argv(&command->setup, request, &request->setups, which, helpers_shell, error) ||
            !make_argv(&command->load, request, &request->loads, which, helpers_shell, error))
            return false;
    }
    return true;
}
