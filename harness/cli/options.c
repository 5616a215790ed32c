#include "cli/options.h"

#include "base/text.h"
#include "cli/console.h"

#include <errno.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdlib.h>

enum {
    HELP_COLUMN = 28,
    HELP_WIDTH = 96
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

static void print_choices(const struct registry *choices, int indent)
{
    int used = printf("%*s", indent, "");
    registry_for_each(void, entry, choices) {
        bool is_last = !registry_at(choices, registry_position(choices, entry) + 1);
        if (used + (int)strlen(entry_name(entry)) > HELP_WIDTH)
            used = printf("\n%*s", indent, "") - 1;
        used += printf("%s%s%s", used > indent ? " " : "", entry_name(entry), is_last ? "\n" : ",");
    }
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
    if (option->choices)
        print_choices(option->choices, HELP_COLUMN);
}

static _Noreturn void show_help(const struct command *command)
{
    printf("Usage: mapbench %s [OPTIONS] %s\n\n%s\n", command->name, command->operands,
           command->description);
    if (command->operand_choices)
        print_choices(command->operand_choices, 2);
    puts("\nOptions:");
    for (const struct option *option = command->options; option->name; option++)
        print_option(option);
    print_option(&(struct option){"help", 'h', .help = "show this help"});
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

static bool is_list(const struct option *option)
{
    return option->value && ends_with(option->value, ",...");
}

static void check_repeat(const struct arguments *arguments, const struct given_option *given)
{
    const struct option *option = given->option;
    const char *earlier = option_text(arguments, option->name, NULL);
    if (earlier && given->values[0] && !option->repeats && !is_list(option) &&
        !same_text(earlier, given->values[0]))
        die_of_usage(arguments, "--%s is given twice, as '%s' and as '%s'", option->name, earlier,
                     given->values[0]);
}

static bool starts_with_choice(const struct option *option, const char *word)
{
    char first[32];
    text_format(first, sizeof first, "%.*s", (int)strcspn(word, ","), word);
    return registry_find(option->choices, first);
}

/* Returns the last word that it used. */
static const char *const *take_option(struct arguments *arguments, const char *const *word)
{
    struct given_option given = {.operands_before = arguments->operands.count,
                                 .first_word = (size_t)(word - arguments->line)};
    given.option = find_option(arguments, *word, &given.values[0]);
    const char *value = given.option->value;
    if (!value && given.values[0])
        die_of_usage(arguments, "--%s takes no value", given.option->name);
    if (value && *value == '[') {
        if (!given.values[0] && word[1] && starts_with_choice(given.option, word[1]))
            given.values[0] = *++word;
        value = NULL;
    }
    for (size_t i = given.values[0] != NULL; value && i < (strchr(value, ' ') ? 2U : 1U); i++) {
        given.values[i] = *++word;
        if (!*word)
            die_of_usage(arguments, "--%s needs %s", given.option->name, value);
    }
    given.words = (size_t)(word - arguments->line) + 1 - given.first_word;
    check_repeat(arguments, &given);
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
        die_of_usage(arguments, "%s takes only %s", command->name,
                     command->most_operands ? command->operands : "options");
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

const char *option_text(const struct arguments *arguments, const char *name, const char *fallback)
{
    const struct given_option *given = option_nth(arguments, name, 0);
    return given ? given->values[0] : fallback;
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
    end += *end == '%' && same_text(option_nth(arguments, name, 0)->option->value, "PERCENT");
    if (end == text || *end || !(value >= 0 && value <= most))
        die_of_usage(arguments, "--%s takes a number from 0 to %g, not '%s'", name, most, text);
    return value;
}

struct words option_words(const struct arguments *arguments, const char *name)
{
    struct words words = {0};
    const struct given_option *given;
    for (size_t i = 0; (given = option_nth(arguments, name, i)); i++) {
        if (is_list(given->option))
            words_split_list(&words, given->values[0]);
        else
            words_add(&words, given->values[0]);
    }
    return words;
}

const void *choose(const struct registry *registry, const char *name)
{
    struct error error;
    const void *entry = registry_choose(registry, name, &error);
    must(entry, &error);
    return entry;
}

static const struct registry *choices_of(const struct arguments *arguments, const char *name)
{
    const struct option *option = arguments->command->options;
    while (!same_text(option->name, name))
        option++;
    return option->choices;
}

const void *option_choice(const struct arguments *arguments, const char *name, const char *fallback)
{
    return choose(choices_of(arguments, name), option_text(arguments, name, fallback));
}

struct choices option_choices_or(const struct arguments *arguments, const char *name,
                                 const char *fallback, const void *(*other)(const char *word))
{
    const struct registry *registry = choices_of(arguments, name);
    struct words words = option_words(arguments, name);
    struct choices chosen = {0};
    if (!words.list.count)
        words_split_list(&words, fallback);
    array_for_each(char *, padded, &words.list) {
        const char *word = *padded + strspn(*padded, " ");
        if (same_text(word, "all")) {
            registry_for_each(void, entry, registry)
                choices_add(&chosen, entry);
            continue;
        }
        const void *entry = other && !registry_find(registry, word) ? other(word) : NULL;
        choices_add(&chosen, entry ? entry : choose(registry, word));
    }
    words_free(&words);
    return chosen;
}

struct choices option_choices(const struct arguments *arguments, const char *name,
                              const char *fallback)
{
    return option_choices_or(arguments, name, fallback, NULL);
}
