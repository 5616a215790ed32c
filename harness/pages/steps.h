/*
 * An interpreter's stack is not in the native one that a fault brings along, and is gone by the
 * time that is read. So while an interpreter's process has relatives, and may copy pages, each of
 * its tasks stops after every fault, and is asked.
 */
#pragma once

#include "pages/programs.h"
#include "process/tree.h"

/* A task that is not running its own code. */
struct stepped_task {
    const struct member *member;
    uint64_t thread_pointer;
};

struct caller_source {
    void *context;
    bool (*is_interpreter)(void *context, const struct member *member);
    void (*tell)(void *context, struct stepped_task task, struct outer_frames *frames);
};

struct steps {
    struct caller_source source; /* all zero for none */
    struct table tasks;
};

struct steps steps_new(struct caller_source source);
void steps_free(struct steps *steps);

/* For the observer's calls of the same names. */
void steps_forked(struct steps *steps, const struct tree *tree, const struct member *child);
void steps_ended(struct steps *steps, const struct tree *tree, const struct member *member);
void steps_task_began(struct steps *steps, const struct tree *tree, pid_t tid);
void steps_task_ended(struct steps *steps, pid_t tid);

/* Those of the task's latest fault or call. There are none unless it is stepped. */
void steps_tell(struct steps *steps, const struct tree *tree, pid_t tid,
                struct outer_frames *frames);
