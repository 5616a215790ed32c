/* Commands are described by tables, from which both the parsing and the help come. */
#pragma once

#include "base/choices.h"
#include "base/registry.h"
#include "base/words.h"

#include <stdio.h>

/*
 * A list, whose value ends in ",...", accumulates over its uses. So does an option that `repeats`.
 * Any other may be given again only with the same value.
 */
struct option {
    const char *name; /* without its dashes; NULL ends a list */
    char letter;
    const char
        *value; /* as shown in the help: NULL for none, two words for two; in brackets, one
                 * that is taken from the next word only if that starts with one of the choices */
    const char *help;
    const struct registry *choices; /* or NULL */
    bool repeats;
};

struct arguments;

struct command {
    const char *name;
    const char *operands; /* as shown in the help */
    size_t fewest_operands, most_operands;
    const char *summary;
    const char *description;
    const char *example;
    const struct option *options;
    const struct registry *operand_choices; /* or NULL */
    int (*run)(const struct arguments *arguments);
};

struct given_option {
    const struct option *option;
    const char *values[2];
    size_t operands_before;
    size_t first_word, words; /* in the line */
};

struct arguments {
    const struct command *command;
    const char *const *line; /* the whole command line, up to a NULL */
    ARRAY(struct given_option) options;
    ARRAY(const char *) operands;
};

/* Everything here exits with status 2 on wrong usage. `line[1]` is the command's name. */
void arguments_parse(struct arguments *arguments, const struct command *command,
                     const char *const *line);
void arguments_free(struct arguments *arguments);
_Noreturn void die_of_usage(const struct arguments *arguments, const char *format, ...)
    PRINTF_LIKE(2, 3);

/* The nth use of an option, counted from 0, or NULL. */
const struct given_option *option_nth(const struct arguments *arguments, const char *name,
                                      size_t nth);

const char *option_text(const struct arguments *arguments, const char *name, const char *fallback);
uint64_t option_number(const struct arguments *arguments, const char *name, uint64_t fallback,
                       uint64_t least, uint64_t most);
double option_real(const struct arguments *arguments, const char *name, double fallback,
                   double most);

static inline bool option_flag(const struct arguments *arguments, const char *name)
{
    return option_nth(arguments, name, 0);
}

/* The value of every use; a list is split at its commas. */
struct words option_words(const struct arguments *arguments, const char *name);

const void *choose(const struct registry *registry, const char *name);

/* From the option's own choices, else `fallback`. In a list, "all" is every choice. */
const void *option_choice(const struct arguments *arguments, const char *name,
                          const char *fallback);
struct choices option_choices(const struct arguments *arguments, const char *name,
                              const char *fallback);

/* The same, where `other` may make an entry of a word that is none; it gives NULL if it cannot. */
struct choices option_choices_or(const struct arguments *arguments, const char *name,
                                 const char *fallback, const void *(*other)(const char *word));
