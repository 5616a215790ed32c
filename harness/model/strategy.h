/* A strategy is a storage and three policies. */
#pragma once

#include "spaces/space.h"

struct strategy {
    const char *name;
    const struct storage *storage;
    bool ignores_fork_exec_flag; /* inherits maps even when the child's own will follow */
    bool drops_maps_at_exec;
    bool reclaims_exited;
};

enum {
    STRATEGY_COUNT = 5
};
extern const struct strategy strategies[STRATEGY_COUNT];

#define STRATEGY_REFERENCE strategy_named("perf")
#define STRATEGY_LEAN strategy_named("lean")

/* NULL if there is none. */
const struct strategy *strategy_named(const char *name);

/* Whether it promises to attribute every sample of a file as the reference does. */
bool strategy_is_exact(const struct strategy *strategy);
