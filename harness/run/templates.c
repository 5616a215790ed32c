#include "run/templates.h"

#include "base/text.h"

#include <stdlib.h>

struct variable *variables_get(struct variables *variables, const char *name)
{
    array_for_each(struct variable, variable, &variables->list) {
        if (same_text(variable->name, name))
            return variable;
    }
    struct variable *added = array_push(HEAP_ANALYSIS, &variables->list);
    *added = (struct variable){.name = name};
    return added;
}

void variables_free(struct variables *variables)
{
    array_for_each(struct variable, variable, &variables->list)
        words_free(&variable->values);
    array_free(HEAP_ANALYSIS, &variables->list);
}

void variables_select(struct variables *variables, size_t combination)
{
    for (size_t i = variables->list.count; i-- > 0;) {
        struct variable *variable = &variables->list.items[i];
        variable->value = variable->values.list.items[combination % variable->values.list.count];
        combination /= variable->values.list.count;
    }
}

static bool is_placeholder(const char *at, const char *name)
{
    return at[0] == '{' && starts_with(at + 1, name) && at[1 + strlen(name)] == '}';
}

bool template_mentions(const char *template, const char *name)
{
    for (; *template; template ++)
        if (is_placeholder(template, name))
            return true;
    return false;
}

static const struct variable *variable_at(const struct variables *variables, const char *at)
{
    array_for_each(const struct variable, variable, &variables->list) {
        if (is_placeholder(at, variable->name))
            return variable;
    }
    return NULL;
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

const char *template_fill(struct words *words, const char *template,
                          const struct variables *variables, bool for_shell)
{
    char *text, quote = '\0';
    size_t size;
    FILE *out = heap_checked(open_memstream(&text, &size));
    for (const char *at = template; *at; at++) {
        const struct variable *variable = variable_at(variables, at);
        if (variable) {
            write_value(out, variable, quote, for_shell);
            at += strlen(variable->name) + 1;
            continue;
        }
        if (*at == '\\' && at[1] && quote != '\'')
            fputc(*at++, out);
        else
            words_track_quote(&quote, *at);
        fputc(*at, out);
    }
    fclose(out);
    const char *filled = words_add(words, text);
    free(text);
    return filled;
}
