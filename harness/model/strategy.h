/* A strategy is a storage and three policies. */
#pragma once

#include "base/registry.h"
#include "spaces/space.h"

struct strategy {
    const char *name;
    const char *summary; /* one line, for tables and help */
    const struct mapbench_storage *storage;
    bool ignores_fork_exec_flag; /* inherits maps even when the child's own will follow */
    bool drops_maps_at_exec;
    bool reclaims_exited;
    bool is_of_perf_6_1; /* so that, and not today's perf, is its reference */
    const char *plugin;  /* the path that its storage came from, or NULL */
};

extern struct registry strategies;

/* NULL if there is none. */
const struct strategy *strategy_named(const char *name);

#define STRATEGY_PERF strategy_named("perf")
#define STRATEGY_LEAN strategy_named("lean")

/* Also takes STORAGE+POLICY..., which it then registers. A failure says what there is. */
const struct strategy *strategy_choose(const char *name, struct error *error);

#define STRATEGY_POLICIES "fork-always, exec-drops, exit-frees"

/* Registers a strategy of the storage's own name, with perf's policies. Borrows both. */
bool strategy_add_storage(const struct mapbench_storage *storage, const char *plugin,
                          struct error *error);

/* What its saving is measured against. */
const struct strategy *strategy_reference(const struct strategy *strategy);

/* The reference that stands for a version such as "6.1.195"; NULL for those in between. */
const struct strategy *strategy_of_perf(const char *version);

/* Whether it promises to attribute every sample of a file as perf does. */
bool strategy_is_exact(const struct strategy *strategy);
