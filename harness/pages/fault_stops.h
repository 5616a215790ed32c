/*
 * An interpreter's stack is not in the native one that a fault brings along, and is gone by the
 * time that is read. So while an interpreter's process has relatives, and may copy pages, each of
 * its tasks stops after every fault, and is asked.
 */
#pragma once

#include "pages/programs.h"
#include "process/tree.h"

/* A task that is not running its own code. */
struct stopped_task {
    const struct member *member;
    uint64_t thread_pointer;
};

struct caller_source {
    void *context;
    bool (*is_interpreter)(void *context, const struct member *member);
    void (*tell)(void *context, struct stopped_task task, struct outer_frames *frames);
};

struct fault_stops {
    struct caller_source source; /* all zero for none */
    struct table tasks;
};

struct fault_stops fault_stops_new(struct caller_source source);
void fault_stops_free(struct fault_stops *stops);

/* For the observer's calls of the same names. */
void fault_stops_forked(struct fault_stops *stops, const struct tree *tree,
                        const struct member *child);
void fault_stops_ended(struct fault_stops *stops, const struct tree *tree,
                       const struct member *member);
void fault_stops_task_began(struct fault_stops *stops, const struct tree *tree, pid_t tid);
void fault_stops_task_ended(struct fault_stops *stops, pid_t tid);

/* Those of the task's latest fault or call. There are none unless it stops at faults. */
void fault_stops_callers(struct fault_stops *stops, const struct tree *tree, pid_t tid,
                         struct outer_frames *frames);
