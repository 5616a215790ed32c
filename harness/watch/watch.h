/*
 * Runs a command to its end, and follows all its descendants through ptrace. Where that is
 * forbidden it polls instead, and misses brief processes and peaks.
 */
#pragma once

#include "watch/serving.h"
#include "watch/tracer.h"

struct watch_plan {
    double timeout_seconds; /* 0 for none */
    struct serving_plan serving;
    bool reads_footprint;
    bool skips_timeline; /* of the footprint, which is then read only before it falls */
    int own_fd;          /* a RAM file of ours that the command maps, unless it is 0 */
};

struct watched {
    double wall_seconds;
    double ready_seconds; /* when a server's start-up was over */
    struct usage usage;
    int status;       /* 0 for a server that stopped when told to */
    int fatal_signal; /* that ended a descendant, by a crash or for lack of memory */
    bool was_traced, had_traps;
    bool is_attached;      /* to a process that ran already */
    bool had_killed_child; /* by SIGKILL, and not for lack of memory */
    bool killed_leftovers; /* processes would not end after the command had */
};

/* The command's own failure shows only in `status`. Free the usage even after a failure. */
bool watch_command(struct launch launch, const struct watch_plan *plan,
                   const struct observers *observers, struct watched *watched, struct error *error);
