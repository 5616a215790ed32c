/* Measures real programs: each command under each allocator, run by run in turn. */
#pragma once

#include "run/run.h"

/* Adds a result for each allocator and command, in that order. `revision` may be NULL. */
bool runner_measure(struct runner *runner, const struct revision *revision, struct error *error);

/* Adds one result, of a process that runs already. `name` may be NULL. */
bool runner_attach(struct runner *runner, pid_t pid, const char *name, struct error *error);

/* Fails if outputs were the same only because there were none. */
bool runner_check_outputs_exist(const struct runner *runner, struct error *error);

void runner_init(struct runner *runner, struct study *study, const struct run_options *options);
void runner_free(struct runner *runner);
