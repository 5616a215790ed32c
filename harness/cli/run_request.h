/* Reads which commands run is to measure. */
#pragma once

#include "cli/options.h"
#include "run/run_plan.h"

/* Dies of wrong usage. */
struct run_plan run_request_plan(const struct arguments *arguments);
