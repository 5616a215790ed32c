/* Every runtime's adapter, over any number of executions, one at a time. */
#pragma once

#include "heap/accounts.h"
#include "holders/holder_watch.h"
#include "results/result.h"
#include "runtimes/runtime.h"
#include "watch/observers.h"

/* It must not move. */
struct runtimes {
    struct runtime_frames frames;
    struct adaptation adaptations[RUNTIMES]; /* by id */
    const struct tree *tree;                 /* of the execution at hand */
    const struct accounts *accounts;
};

void runtimes_init(struct runtimes *runtimes);
void runtimes_free(struct runtimes *runtimes);

/* An execution that takes holders needs both. `accounts` is NULL unless it records stacks. */
void runtimes_join_plan(struct runtimes *runtimes, struct holder_plan *plan);
struct observer runtimes_observer(struct runtimes *runtimes, const struct accounts *accounts);

/* Takes the names and reports of the probes. `accounts` may be NULL. */
void runtimes_end_execution(struct runtimes *runtimes, const struct accounts *accounts);

/* Tells the result why any of them did not work in the last execution. */
void runtimes_list_troubles(struct runtimes *runtimes, struct result *result);
