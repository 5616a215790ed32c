/* Commands are described by tables, from which both the parsing and the help come. */
#pragma once

#include "base/array.h"

#include <stdio.h>

struct option {
    const char *name; /* without its dashes; NULL ends a list */
    char letter;
    const char *value; /* as shown in the help: NULL for none, two words for two */
    const char *help;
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
    int (*run)(const struct arguments *arguments);
};

struct given_option {
    const struct option *option;
    const char *values[2];
    size_t operands_before;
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
size_t option_count(const struct arguments *arguments, const char *name);

/* These go by an option's last use. */
const char *option_text(const struct arguments *arguments, const char *name, const char *fallback);
uint64_t option_number(const struct arguments *arguments, const char *name, uint64_t fallback,
                       uint64_t least, uint64_t most);
double option_real(const struct arguments *arguments, const char *name, double fallback,
                   double most);

static inline bool option_flag(const struct arguments *arguments, const char *name)
{
    return option_nth(arguments, name, 0);
}

enum {
    CHOICES_MAX = 16
};

struct choices {
    const char *what; /* such as "strategy" */
    size_t count;
    const char *names[CHOICES_MAX];
    const char *aliases[CHOICES_MAX]; /* a second name for some */
};

/* Positions among the choices, in the order given and without repeats. */
struct chosen {
    size_t count;
    size_t positions[CHOICES_MAX];
};

size_t choose_one(const struct choices *choices, const char *word);

/* From every use of a comma-separated option, else from `fallback`. "all" is every choice. */
struct chosen choose_many(const struct arguments *arguments, const char *name,
                          const struct choices *choices, const char *fallback);

bool chosen_has(const struct chosen *chosen, size_t position);
