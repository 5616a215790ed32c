/* When to load a server, and when to stop it. */
#pragma once

#include "process/launch.h"
#include "process/tree.h"

/* All zero is for a command that ends by itself. */
struct serving_plan {
    double duration_seconds;
    const char *const *load; /* the server is stopped when this ends */
    int stop_signal;
};

/* When a tree last did anything. All zero is never. */
struct activity {
    double looked_at, busy_at, cpu_seconds;
    uint64_t processes;
};

double activity_idle_seconds(struct activity *activity, const struct tree *tree);

struct serving {
    const struct serving_plan *plan;
    const char *folder;
    struct child load;
    int load_errors;
    struct activity activity;
    double next_look, listening_at, ready_seconds; /* the last two are 0 until then */
    bool is_due_to_stop;
};

static inline bool serving_is_planned(const struct serving_plan *plan)
{
    return plan->duration_seconds > 0 || plan->load;
}

/* Starts the load once the server is ready, and sets `is_due_to_stop`. */
bool serving_step(struct serving *serving, const struct tree *tree, struct error *error);

bool serving_note_end_of_load(struct serving *serving, int status, struct error *error);

/* Kills the load, if it still runs. */
void serving_finish(struct serving *serving);
