/*
 * The tracer's tasks, each in one state:
 *
 *   UNCLAIMED ─► RUNNING ◄─► STOPPED ─► HELD ─► RUNNING, or AWAITED ─► STOPPED
 *                   └─► AWAITED          └─► PAUSED ─► RUNNING
 *
 * A reading is taken only when none is AWAITED, and lets go of those that are HELD or PAUSED.
 */
#pragma once

#include "process/traps.h"
#include "watch/injection.h"
#include "watch/interruptions.h"
#include "watch/observers.h"

enum task_state {
    TASK_UNCLAIMED, /* at its first stop, until its creator's event says what it is */
    TASK_RUNNING,   /* or asleep, or stopped by job control */
    TASK_STOPPED,   /* and being dealt with */
    TASK_HELD,      /* before a call that a reading must precede */
    TASK_PAUSED,    /* anywhere else, while the tree is held still */
    TASK_AWAITED,   /* in a call that changes what is shared, or on its way to a pause */
    TASK_STATES
};

struct task {
    pid_t tid;
    pid_t process; /* 0 while it is unclaimed */
    enum task_state state;
    uint32_t place;   /* in the list of its state */
    double since;     /* when it became unclaimed or awaited */
    struct trap trap; /* that it is in; TRAP_EXIT from its last stop on */
    bool reports_return;
    observer_set followers; /* of that */
    int signal_number;      /* to deliver when it goes on */
    struct interruption interruption;
    struct injection injection;
};

struct tasks {
    struct table all;
    struct pids by_state[TASK_STATES];
};

struct tasks tasks_new(void);
void tasks_free(struct tasks *tasks);

/* Pointers to tasks last until one is added or removed. */
struct task *tasks_find(const struct tasks *tasks, pid_t tid);
struct task *tasks_add(struct tasks *tasks, pid_t tid, enum task_state state);
void tasks_remove(struct tasks *tasks, struct task *task);

/* The only way in which a state changes. The last task of the old state takes its place there. */
void tasks_move(struct tasks *tasks, struct task *task, enum task_state state);

static inline size_t tasks_count(const struct tasks *tasks, enum task_state state)
{
    return tasks->by_state[state].list.count;
}

static inline struct task *tasks_at(const struct tasks *tasks, enum task_state state, size_t place)
{
    return tasks_find(tasks, tasks->by_state[state].list.items[place]);
}

static inline bool task_is_leaving(const struct task *task)
{
    return task->trap.kind == TRAP_EXIT;
}
