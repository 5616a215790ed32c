/* One command under one allocator, and its executions. Private to the run study. */
#pragma once

#include "profile/profiles.h"
#include "run/run.h"

/* The stacks of one execution. */
struct candidate {
    double size, seconds; /* the first is its total, or its rate over the second */
    uint64_t runs;        /* of that size */
    struct named_profile named;
    struct path program;
};

/* A profile that has its names, and waits for the last run to end. */
struct kept_profile {
    bool is_present;
    double seconds;
    struct named_profile named;
    struct path program;
};

struct run_cell {
    struct runner *runner;
    const struct revision *revision; /* or NULL */
    const struct planned_command *command;
    const struct allocator *allocator;
    struct result *result;
    size_t number;     /* of its result, for file names */
    struct words argv; /* the command's, with the revision's own programs */
    ARRAY(struct candidate) candidates[SNAPSHOTS];
    struct kept_profile holders[HOLDER_MOMENTS], pages, page_growth;
    bool was_polled;
    const char *tracer_obstacle; /* once it has turned out to have one */
};

struct command_job cell_job(const struct run_cell *cell, enum probing probing);

/* Runs an unmeasured command, if it has any words. */
bool cell_run_helper(const struct run_cell *cell, const char *option, const struct words *argv,
                     struct error *error);

/*
 * Runs --prepare, then the job. If that cannot live under the tracer, it starts over with the
 * poller, and the cell keeps to that. Free the outcome even after a failure.
 */
bool cell_execute(struct run_cell *cell, const struct command_job *job,
                  struct command_outcome *outcome, struct error *error);

/* run_profiles.c */

/* Names the stacks now, before a later --prepare can change a binary. */
bool cell_keep_stacks(struct run_cell *cell, const struct command_outcome *probed,
                      struct error *error);

/* Before any profile is added. */
void cell_find_wrappers(const struct run_cell *cell);

/* Adds each snapshot, from the run in which it had its median size. */
bool cell_add_exact_profile(struct run_cell *cell, struct error *error);

/* Executes the command twice more, under that allocator: to find the peak, and to dump it. */
bool cell_add_dumped_profile(struct run_cell *cell, const struct allocator *allocator,
                             struct error *error);

/* What the names of its files start with. */
struct path cell_file_label(const struct run_cell *cell);

/* Adds a profile that has been named. */
bool cell_add_profile(const struct run_cell *cell, struct profile_source source,
                      struct error *error);

struct named_profile cell_name_stacks(const struct run_cell *cell, const struct raw_profile *raw);

/* run_holders.c */

/* Warns if it cannot, or fails if the user insists. */
bool runner_can_profile_pages(struct runner *runner, const char *label, bool is_polled, bool *can,
                              struct error *error);

/* For an execution that follows a plain one. */
bool cell_plan_holders(const struct run_cell *cell, struct holder_plan *plan, struct error *error);

/* Names the stacks of the cell's one watch. */
bool cell_keep_holders(struct run_cell *cell, const struct holder_watch *watch,
                       const struct watched *watched, struct error *error);

/* Adds the tables of holders with their profiles, and the profiles of pages. */
bool cell_add_holders(struct run_cell *cell, struct error *error);

/* run_savings.c */

/* Executes the command once more, to look into its memory. Call it after cell_find_wrappers. */
bool cell_add_savings(struct run_cell *cell, struct error *error);

void cell_free(struct run_cell *cell);
