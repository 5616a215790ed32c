/* Reads which commands run is to measure. */
#pragma once

#include "cli/options.h"
#include "run/run_plan.h"

/* Dies of wrong usage. */
struct run_plan run_request_plan(const struct arguments *arguments);

/* The command line, without the values of variables that may be secret. */
const char *run_request_line(const struct arguments *arguments, bool with_output,
                             struct words *kept);
