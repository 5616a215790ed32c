/* The two ends of a command that makes a study. */
#pragma once

#include "cli/options.h"
#include "results/study.h"

/* `folder` may be NULL. With one, it checks that a report can be drawn before any time is spent. */
void present_open(struct study *study, const struct arguments *arguments, const char *folder);

/* Dies of `error` unless `succeeded`, but first keeps what was measured. */
void present_must(struct study *study, bool succeeded, const struct error *error);

/* Prints the tables or the JSON, completes any folder, and closes the study. */
void present_close(struct study *study, const struct arguments *arguments);
