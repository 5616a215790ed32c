/* What was seen of one execution. */
#pragma once

#include "footprint/record.h"
#include "process/tree.h"

struct watched {
    double wall_seconds;
    double ready_seconds; /* when a server's start-up was over */
    struct usage usage;
    struct footprint_record footprint;
    int status;       /* 0 for a server that stopped when told to */
    int fatal_signal; /* that ended a descendant, by a crash or for lack of memory */
    bool was_traced, had_traps;
    bool is_attached;      /* to a process that ran already */
    bool ended_early;      /* such a process did, and so has no final reading */
    bool had_killed_child; /* by SIGKILL, and not for lack of memory */
    bool killed_leftovers; /* processes would not end after the command had */
    bool used_terminal;    /* which it does not have */

    /* Why it was not traced, or could not go on being so; or "". */
    char tracer_obstacle[160];
    /* What tracing cost it. */
    uint64_t stops;
    double stopped_seconds;  /* our CPU time over those */
    const char *disturbance; /* that could not be undone, or NULL */
};

static inline void watched_free(struct watched *watched)
{
    usage_free(&watched->usage);
    footprint_record_free(&watched->footprint);
}
