#include "watch/tasks.h"

#include "base/clock.h"

struct tasks tasks_new(void)
{
    return (struct tasks){.all = TABLE_OF(HEAP_ANALYSIS, struct task, process)};
}

void tasks_free(struct tasks *tasks)
{
    table_free(&tasks->all);
    for (enum task_state state = 0; state < TASK_STATES; state++)
        array_free(HEAP_ANALYSIS, &tasks->by_state[state].list);
}

struct task *tasks_find(const struct tasks *tasks, pid_t tid)
{
    return table_find(&tasks->all, &tid);
}

static void enter(struct tasks *tasks, struct task *task, enum task_state state)
{
    task->state = state;
    task->place = (uint32_t)tasks_count(tasks, state);
    if (state == TASK_UNCLAIMED || state == TASK_AWAITED)
        task->since = clock_seconds();
    *array_push(HEAP_ANALYSIS, &tasks->by_state[state].list) = task->tid;
}

static void leave(struct tasks *tasks, const struct task *task)
{
    struct task *last = tasks_at(tasks, task->state, --tasks->by_state[task->state].list.count);
    last->place = task->place;
    tasks->by_state[task->state].list.items[task->place] = last->tid;
}

struct task *tasks_add(struct tasks *tasks, pid_t tid, enum task_state state)
{
    struct task *task = table_put(&tasks->all, &tid);
    enter(tasks, task, state);
    return task;
}

void tasks_remove(struct tasks *tasks, struct task *task)
{
    leave(tasks, task);
    table_remove(&tasks->all, task);
}

void tasks_move(struct tasks *tasks, struct task *task, enum task_state state)
{
    leave(tasks, task);
    enter(tasks, task, state);
}
