/* Turns run's command templates, traces and parameter lists into the commands to measure. */
#pragma once

#include "run/templates.h"

/* All are templates but the shell. */
struct run_request {
    struct words commands;
    struct words names;                   /* for the first commands */
    struct words prepares, setups, loads; /* none, one for all, or one for each command */
    struct words settings;                /* NAME=value, for all */
    struct variables variables;
    const char *shell; /* or NULL */
};

void run_request_free(struct run_request *request);

/* A command that is not there has no words. */
struct planned_command {
    const char *name;
    struct words argv, prepare, setup, load, settings;
    size_t reference; /* the position of the command that it is compared with; may be its own */
    struct words shown_settings; /* without secrets */
};

struct run_plan {
    ARRAY(struct planned_command) commands;
    struct words names;
};

/* Every failure is wrong usage. Free the plan even after one. */
bool run_plan_make(struct run_plan *plan, struct run_request *request, struct error *error);
void run_plan_free(struct run_plan *plan);
