/* Command lines with {placeholders}, and the values that go in them. */
#pragma once

#include "base/words.h"

#define TRACE_VARIABLE "trace"

struct variable {
    const char *name;
    struct words values;
    const char *value; /* in the combination at hand */
};

struct variables {
    ARRAY(struct variable) list;
};

/* Finds it or adds it. Borrows the name. The pointer lasts until the next call. */
struct variable *variables_get(struct variables *variables, const char *name);
void variables_free(struct variables *variables);

/* Sets every variable's value for the nth combination; the last varies fastest. */
void variables_select(struct variables *variables, size_t combination);

bool template_mentions(const char *template, const char *name);

/* Adds, and returns, the template with its values. With `for_shell`, a trace stays one word. */
const char *template_fill(struct words *words, const char *template,
                          const struct variables *variables, bool for_shell);
