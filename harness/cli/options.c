#include "cli/options.h"

#include "base/text.h"
#include "cli/console.h"

#include <errno.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdlib.h>

enum {
    HELP_COLUMN = 28
};

void die_of_usage(const struct arguments *arguments, const char *format, ...)
{
    char text[512];
    va_list list;
    va_start(list, format);
    vsnprintf(text, sizeof text, format, list);
    va_end(list);
    die_with(ERROR_INPUT, "%s; see 'mapbench %s --help'", text, arguments->command->name);
}

static void print_option(const struct option *option)
{
    int used = option->letter ? printf("  -%c, --%s", option->letter, option->name)
                              : printf("      --%s", option->name);
    if (option->value)
        used += printf(" %s", option->value);
    if (used > HELP_COLUMN - 2)
        used = printf("\n") - 1;
    printf("%*s%s\n", HELP_COLUMN - used, "", option->help);
}

static _Noreturn void show_help(const struct command *command)
{
    printf("Usage: mapbench %s [OPTIONS] %s\n\n%s\n\nOptions:\n", command->name, command->operands,
           command->description);
    for (const struct option *option = command->options; option->name; option++)
        print_option(option);
    print_option(&(struct option){"help", 'h', NULL, "show this help"});
    printf("\nExample:\n  %s\n", command->example);
    console_check_output();
    _Exit(EXIT_SUCCESS);
}

/* Sets `attached` to a value that is part of the word, as in --runs=3 or -r3. */
static const struct option *find_option(const struct arguments *arguments, const char *word,
                                        const char **attached)
{
    bool is_long = word[1] == '-';
    size_t length = is_long ? strcspn(word + 2, "=") : 1;
    const char *rest = word + (is_long ? 2 : 1) + length;
    *attached = !*rest ? NULL : rest + is_long;
    for (const struct option *option = arguments->command->options; option->name; option++)
        if (is_long ? strlen(option->name) == length && strncmp(option->name, word + 2, length) == 0
                    : option->letter == word[1])
            return option;
    die_of_usage(arguments, "unknown option %s", word);
}

/* Returns the last word that it used. */
static const char *const *take_option(struct arguments *arguments, const char *const *word)
{
    struct given_option given = {.operands_before = arguments->operands.count};
    given.option = find_option(arguments, *word, &given.values[0]);
    const char *value = given.option->value;
    if (!value && given.values[0])
        die_of_usage(arguments, "--%s takes no value", given.option->name);
    for (size_t i = given.values[0] != NULL; value && i < (strchr(value, ' ') ? 2U : 1U); i++) {
        given.values[i] = *++word;
        if (!*word)
            die_of_usage(arguments, "--%s needs %s", given.option->name, value);
    }
    *array_push(HEAP_ANALYSIS, &arguments->options) = given;
    return word;
}

void arguments_parse(struct arguments *arguments, const struct command *command,
                     const char *const *line)
{
    *arguments = (struct arguments){.command = command, .line = line};
    bool only_operands = false;
    for (const char *const *word = line + 2; *word; word++) {
        if (only_operands || (*word)[0] != '-' || !(*word)[1])
            *array_push(HEAP_ANALYSIS, &arguments->operands) = *word;
        else if (same_text(*word, "--"))
            only_operands = true;
        else if (same_text(*word, "--help") || same_text(*word, "-h"))
            show_help(command);
        else
            word = take_option(arguments, word);
    }
    if (arguments->operands.count < command->fewest_operands)
        die_of_usage(arguments, "%s needs %s", command->name, command->operands);
    if (arguments->operands.count > command->most_operands)
        die_of_usage(arguments, "%s takes only %s", command->name, command->operands);
}

void arguments_free(struct arguments *arguments)
{
    array_free(HEAP_ANALYSIS, &arguments->options);
    array_free(HEAP_ANALYSIS, &arguments->operands);
}

const struct given_option *option_nth(const struct arguments *arguments, const char *name,
                                      size_t nth)
{
    array_for_each(const struct given_option, given, &arguments->options) {
        if (same_text(given->option->name, name) && nth-- == 0)
            return given;
    }
    return NULL;
}

size_t option_count(const struct arguments *arguments, const char *name)
{
    size_t count = 0;
    while (option_nth(arguments, name, count))
        count++;
    return count;
}

const char *option_text(const struct arguments *arguments, const char *name, const char *fallback)
{
    const struct given_option *last =
        option_nth(arguments, name, option_count(arguments, name) - 1);
    return last ? last->values[0] : fallback;
}

uint64_t option_number(const struct arguments *arguments, const char *name, uint64_t fallback,
                       uint64_t least, uint64_t most)
{
    const char *text = option_text(arguments, name, NULL);
    if (!text)
        return fallback;
    errno = 0;
    uint64_t value = strtoull(text, NULL, 10);
    if (!*text || text[strspn(text, "0123456789")] || errno || value < least || value > most)
        die_of_usage(arguments,
                     "--%s takes a whole number from %" PRIu64 " to %" PRIu64 ", not '%s'", name,
                     least, most, text);
    return value;
}

double option_real(const struct arguments *arguments, const char *name, double fallback,
                   double most)
{
    const char *text = option_text(arguments, name, NULL);
    if (!text)
        return fallback;
    char *end;
    double value = strtod(text, &end);
    if (end == text || *end || !(value >= 0 && value <= most))
        die_of_usage(arguments, "--%s takes a number from 0 to %g, not '%s'", name, most, text);
    return value;
}

size_t choose_one(const struct choices *choices, const char *word)
{
    char valid[256] = "";
    for (size_t i = 0; i < choices->count; i++) {
        if (same_text(choices->names[i], word) ||
            (choices->aliases[i] && same_text(choices->aliases[i], word)))
            return i;
        text_append(valid, sizeof valid, "%s%s", i ? ", " : "", choices->names[i]);
    }
    die_with(ERROR_INPUT, "unknown %s '%s'; choose from %s", choices->what, word, valid);
}

bool chosen_has(const struct chosen *chosen, size_t position)
{
    for (size_t i = 0; i < chosen->count; i++)
        if (chosen->positions[i] == position)
            return true;
    return false;
}

static void choose_list(struct chosen *chosen, const struct choices *choices, const char *list)
{
    do {
        char word[64];
        list += strspn(list, " ");
        text_format(word, sizeof word, "%.*s", (int)strcspn(list, ","), list);
        list += strcspn(list, ",");
        for (size_t i = 0; i < choices->count; i++)
            if ((same_text(word, "all") || i == choose_one(choices, word)) &&
                !chosen_has(chosen, i))
                chosen->positions[chosen->count++] = i;
    } while (*list++);
}

struct chosen choose_many(const struct arguments *arguments, const char *name,
                          const struct choices *choices, const char *fallback)
{
    struct chosen chosen = {0};
    const struct given_option *given;
    for (size_t i = 0; (given = option_nth(arguments, name, i)); i++)
        choose_list(&chosen, choices, given->values[0]);
    if (!chosen.count)
        choose_list(&chosen, choices, fallback);
    return chosen;
}
