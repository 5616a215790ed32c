/* An owned list of strings that is always ready to be an argv. All zero is empty. */
#pragma once

#include "base/array.h"
#include "base/error.h"

struct words {
    ARRAY(char *) list; /* a NULL follows the last */
};

void words_free(struct words *words);

/* Both return the copy, which stays where it is until the list is freed. */
const char *words_add(struct words *words, const char *word);
const char *words_format(struct words *words, const char *format, ...) PRINTF_LIKE(2, 3);

static inline const char *const *words_argv(const struct words *words)
{
    return (const char *const *)words->list.items;
}

bool words_contain(const struct words *words, const char *word);

/* Adds, and returns, the line from which a POSIX shell would make `argv` again. */
const char *words_add_command_line(struct words *words, const char *const *argv);

/* Splits as a shell would, honouring quotes and backslashes. Nothing is expanded. */
bool words_split_command_line(struct words *words, const char *line, struct error *error);

/* Splits at commas, but for those written as "\,". */
void words_split_list(struct words *words, const char *list);

/* Follows a command line's quotes as a shell would. Returns whether `c` is itself a quote mark. */
bool words_track_quote(char *open_quote, char c);
