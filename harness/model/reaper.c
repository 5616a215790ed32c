#include "model/reaper.h"

/* Linux's PID_MAX_LIMIT. Synthetic tids above it wrap around, as real ones would have. */
enum {
    TID_LIMIT = 1 << 22
};

void reaper_free(struct reaper *reaper)
{
    heap_free(HEAP_THREADS, reaper->window, reaper->plan.window * sizeof *reaper->window);
    heap_free(HEAP_THREADS, reaper->forgotten, TID_LIMIT / 8);
}

static bool is_forgotten(const struct reaper *reaper, int32_t tid)
{
    uint32_t bit = (uint32_t)tid % TID_LIMIT;
    return reaper->forgotten && reaper->forgotten[bit / 64] >> bit % 64 & 1;
}

static void set_forgotten(struct reaper *reaper, int32_t tid, bool forgotten)
{
    uint32_t bit = (uint32_t)tid % TID_LIMIT;
    if (is_forgotten(reaper, tid) == forgotten)
        return;
    if (!reaper->forgotten)
        reaper->forgotten = heap_alloc_zeroed(HEAP_THREADS, TID_LIMIT / 8);
    reaper->forgotten[bit / 64] ^= (uint64_t)1 << bit % 64;
}

static void forget(struct reaper *reaper, struct threads *threads, struct thread *thread)
{
    bool is_leader = thread->pid == thread->tid;
    if (is_leader && thread->process->threads > 1) {
        thread->overdue = true;
        return;
    }
    struct thread *leader = is_leader ? NULL : threads_find(threads, thread->pid);
    bool leader_waits = leader && leader != thread && leader->overdue;
    set_forgotten(reaper, thread->tid, true);
    threads_remove(threads, thread);
    if (leader_waits)
        forget(reaper, threads, leader);
}

static void note_exit(struct reaper *reaper, struct threads *threads, const struct thread *exited)
{
    if (!reaper->window)
        reaper->window = heap_alloc(HEAP_THREADS, reaper->plan.window * sizeof *reaper->window);
    struct exit_note *slot = &reaper->window[reaper->exits % reaper->plan.window];
    struct thread *oldest =
        reaper->exits++ < reaper->plan.window ? NULL : threads_find(threads, slot->tid);
    bool is_due = oldest && oldest != exited && oldest->serial == slot->serial && oldest->exited;
    *slot = (struct exit_note){exited->tid, exited->serial};
    if (is_due)
        forget(reaper, threads, oldest);
}

static void after_in_window(struct reaper *reaper, struct threads *threads,
                            const struct event *event)
{
    int32_t tids[NAMED_TASKS_MAX];
    bool names_forgotten = false;
    for (size_t i = event_named_tasks(event, tids); i-- > 0;)
        names_forgotten |= is_forgotten(reaper, tids[i]);
    reaper->named_forgotten_task |= names_forgotten;

    if (event->kind == EVENT_SAMPLE) {
        reaper->forgotten_samples += names_forgotten;
    } else if (event->kind == EVENT_FORK) {
        /* The child of a forgotten task lacks what it should have inherited. */
        set_forgotten(reaper, event->tid, names_forgotten);
    } else if (event->kind == EVENT_EXIT) {
        const struct thread *thread = threads_find(threads, event->tid);
        if (thread)
            note_exit(reaper, threads, thread);
    }
}

void reaper_before(struct reaper *reaper, struct threads *threads)
{
    while (reaper->due_count) {
        struct thread *thread = threads_find(threads, reaper->due[--reaper->due_count]);
        if (thread && thread->exited)
            threads_remove(threads, thread);
    }
}

void reaper_after(struct reaper *reaper, struct threads *threads, const struct event *event)
{
    const struct lifetimes *lifetimes = reaper->plan.lifetimes;
    reaper->events++;
    if (!lifetimes) {
        after_in_window(reaper, threads, event);
        return;
    }
    if (event->kind != EVENT_EXIT && !lifetimes->last_named.count)
        return;

    int32_t tids[NAMED_TASKS_MAX];
    for (size_t i = event_named_tasks(event, tids); i-- > 0;) {
        uint64_t last = lifetimes_last_named(lifetimes, tids[i]);
        if (last == reaper->events || (event->kind == EVENT_EXIT && last < reaper->events))
            reaper->due[reaper->due_count++] = tids[i];
    }
}
