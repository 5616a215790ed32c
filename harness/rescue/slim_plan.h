/* Works out, from one replay, which inherited maps each process ever needs. */
#pragma once

#include "replay/replay.h"

/* An inherited mapping, as it was when first hit. */
struct need {
    uint64_t process; /* its id */
    uint64_t start;
    uint64_t end, pgoff;
    uint32_t dso, prot, flags, origin;
};

struct lineage {
    uint32_t parent;
    /* Forks must go on copying maps all the way down from this ancestor; 0 is "from the first". */
    uint32_t inherits_from;
};

struct slim_plan {
    ARRAY(struct lineage) processes; /* by id */
    struct table needs;              /* in the end sorted by process */
    uint64_t attribution;            /* a hash of where every address of every sample lies */
    uint64_t inherited_maps;
    bool has_user_stacks;
    const struct symbol_options *binaries; /* if user stacks are to be unwound */
    struct unwound_stacks unwound;
    struct trace_stats stats;
};

/* Free the plan even after a failure. */
bool slim_plan_make(struct slim_plan *plan, const char *trace,
                    const struct symbol_options *binaries, struct error *error);
void slim_plan_free(struct slim_plan *plan);

/* Whether it is a fork that copies maps into a new address space. */
bool slim_at_process_fork(const struct batch *batch);

/* Whether the process's fork must stay as it is. */
bool slim_plan_keeps_fork(const struct slim_plan *plan, uint32_t process);

/* Whether the map reaches its process anyway, through forks that stay. */
bool slim_plan_inherits(const struct slim_plan *plan, const struct need *need);
