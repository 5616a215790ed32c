/* The Python scripts, which draw tables and pages and check budgets. They only ever read results.
 */
#pragma once

#include "base/words.h"

#include <stdio.h>

/* What the scripts, tests and tools must not spell out again: metrics, strategies and the like. */
void catalog_write(FILE *file);

/* `settings` are NAME=value words. Returns the script's exit status; it has said why if that is not
 * 0. */
int script_run(const char *command, const struct words *settings);
