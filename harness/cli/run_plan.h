/* Turns run's command templates, traces and parameter lists into the commands to measure. */
#pragma once

#include "cli/options.h"

/* Owned words, up to a NULL. Empty if there is no command. */
struct words {
    ARRAY(char *) list;
};

struct planned_command {
    char *name;
    struct words argv, prepare;
    size_t reference; /* the position of the command that it is compared with; may be its own */
};

struct run_plan {
    ARRAY(struct planned_command) commands;
};

/* Dies of wrong usage. */
struct run_plan run_plan_make(const struct arguments *arguments);
void run_plan_free(struct run_plan *plan);
