/* From the outcomes of a command's executions to its result. Each doubt draws one warning. */
#pragma once

#include "results/result.h"
#include "run/command.h"

/* RSS, PSS and time. */
void run_figures_add_plain(struct result *result, const struct command_job *job,
                           const struct command_outcome *plain);

/* The heap, and the table by program. Returns whether the heap could be counted. */
bool run_figures_add_probed(struct result *result, const struct command_outcome *plain,
                            const struct command_outcome *probed);

void run_figures_leave_out_heap(struct result *result, const char *reason);
