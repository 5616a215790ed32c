/* Keeps a tree up to date from its tasks' ptrace stops, and holds them for the meter's readings. */
#pragma once

#include "process/meter.h"

#include <sys/resource.h>

/* Each may be NULL. Unless it is polled, the member is stopped during the first three. */
struct watcher {
    void *context;
    void (*began)(void *context, struct tree *tree, struct member *member);     /* a program */
    void (*releasing)(void *context, struct tree *tree, struct member *member); /* much memory */
    void (*ending)(void *context, struct tree *tree,
                   struct member *member); /* its memory is there */
    void (*ended)(void *context, struct tree *tree, struct member *member); /* also by an exec */
    void (*forked)(void *context, struct tree *tree, struct member *child); /* it has not run yet */
    void (*tick)(void *context, struct tree *tree);
    void (*final)(void *context, struct tree *tree); /* the command exits, or is to be stopped */

    /* These need a meter. */
    void (*started)(void *context, struct meter *meter); /* before any but `began` */
    void (*read)(void *context, const struct footprint *footprint, bool is_final);
    void (*task_began)(void *context, pid_t tid); /* it has not run yet */
    void (*task_ended)(void *context, pid_t tid);
    /* Returns whether the signal was the watcher's own, and so is not to be delivered. */
    bool (*signalled)(void *context, pid_t tid, int number);
    /* Just before a trapped call. Returns whether `returned` is to be told of it. */
    bool (*calling)(void *context, struct member *member, pid_t tid, const struct trap *trap);
    void (*returned)(void *context, struct member *member, pid_t tid, const struct trap *trap,
                     int64_t result);
};

#define TELL(watcher, what, ...) \
    ((watcher)->what ? (watcher)->what((watcher)->context, __VA_ARGS__) : (void)0)

/* It must not move. */
struct tracer {
    const struct watcher *watcher;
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

void tracer_init(struct tracer *tracer, const struct watcher *watcher, struct usage *usage,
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
