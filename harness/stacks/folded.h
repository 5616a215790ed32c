/* Stacks as flame graph tools take them: function names, outermost first, between semicolons. */
#pragma once

#include "stacks/call_tree.h"

#include <stdio.h>

/* `stack` lasts for the call. Its names are escaped. */
typedef void folded_visitor(const char *stack, uint64_t amount, void *context);

/* Visits each distinct stack of names that has some of the main amount. */
void folded_visit(const struct call_tree *tree, folded_visitor *visit, void *context);

/* One line for each. Write errors stay in the FILE. */
void folded_write(const struct call_tree *tree, FILE *file);
