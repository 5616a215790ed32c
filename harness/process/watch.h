/*
 * Follows a command and all its descendants through ptrace, stopping them only at forks, execs,
 * signals and exits, and on request before they give memory back. Where ptrace is forbidden it
 * polls instead, and misses brief processes.
 */
#pragma once

#include "process/serving.h"

/* Each may be NULL. Unless it is polled, the member is stopped during the first three. */
struct watcher {
    void *context;
    void (*began)(void *context, struct tree *tree, struct member *member);     /* a program */
    void (*releasing)(void *context, struct tree *tree, struct member *member); /* costs it time */
    void (*ending)(void *context, struct tree *tree,
                   struct member *member); /* its memory is there */
    void (*ended)(void *context, struct tree *tree, struct member *member); /* also by an exec */
    void (*tick)(void *context, struct tree *tree);
    void (*final)(void *context, struct tree *tree); /* the command exits, or is to be stopped */
};

struct watch_plan {
    double timeout_seconds; /* 0 for none */
    struct serving_plan serving;
};

struct watched {
    double wall_seconds;
    struct usage usage;
    int status;       /* 0 for a server that stopped when told to */
    int fatal_signal; /* that ended a descendant, by a crash or for lack of memory */
    bool was_traced;
    bool had_killed_child; /* by SIGKILL, and not for lack of memory */
    bool killed_leftovers; /* processes were still running when the command ended */
    bool had_huge_pages, had_random_addresses;
};

/* The command's own failure shows only in `status`. Free the usage even after a failure. */
bool watch_command(struct launch launch, const struct watch_plan *plan,
                   const struct watcher *watcher, struct watched *watched, struct error *error);
