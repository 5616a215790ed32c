/* Keeps a tree up to date from its tasks' ptrace stops, and holds them for the meter's readings. */
#pragma once

#include "watch/observers.h"

#include <sys/resource.h>

/* It must not move. */
struct tracer {
    const struct observers *observers;
    struct tree tree;
    struct meter meter;
    bool has_meter;
    pid_t root;
    uint64_t launcher_bytes; /* the RSS of the copy of mapbench that the root began as */
    struct table tasks;
    struct pids held;      /* stopped until the next reading */
    struct pids unsettled; /* in a call that changes what is shared */
    bool wants_reading, wants_final;
    double reading_seconds; /* that the latest took */
};

void tracer_init(struct tracer *tracer, const struct observers *observers, struct usage *usage,
                 bool has_meter);
void tracer_free(struct tracer *tracer);

/* What wait4 said of a task. */
void tracer_handle_stop(struct tracer *tracer, pid_t tid, int status, const struct rusage *usage);
void tracer_handle_end(struct tracer *tracer, pid_t tid, const struct rusage *usage);

/* Takes any reading that is wanted, as soon as one would add up, and lets held tasks go on. */
void tracer_settle(struct tracer *tracer);

/* Stops waiting for tasks that sleep, as they may be waiting for a held one. */
void tracer_forget_sleepers(struct tracer *tracer);

/* These two are also for a tree that is polled. */
void tracer_begin_program(struct tracer *tracer, struct member *member);
void tracer_end_member(struct tracer *tracer, struct member *member);

/* Kills and reaps every task. */
void tracer_kill_all(struct tracer *tracer);
