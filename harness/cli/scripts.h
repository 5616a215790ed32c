/* The Python scripts, which draw tables and pages and check budgets. They only ever read results.
 */
#pragma once

#include "base/words.h"
#include "results/result.h"

#include <stdio.h>

/* What the scripts, tests and tools must not spell out again: metrics, strategies and the like. */
void catalog_write(FILE *file);

/* `settings` are NAME=value words. Returns the script's exit status; it has said why if that is not
 * 0. */
int script_run(const char *command, const struct words *settings);

/* The same, for results that are in no file. It adds the setting that names them. */
int script_run_on(const char *command, const struct results *results, struct words *settings);

/* The judge of a bisection. The scripts hold the one definition of growth. */
bool script_judge_growth(struct result *before, struct result *after, double percent,
                         enum answer *answer, struct error *error);
