#include "base/clock.h"
#include "footprint/calls.h"
#include "watch/tasks.h"
#include "watch/watcher.h"

#include <signal.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

#define LARGE_RELEASE_BYTES (64 * KIB) /* observers hear of no less, as allocators trim often */
/* How long a task waits on another that does not run. That may be dead, or be waiting for it. */
#define PATIENCE_SECONDS 0.05
#define REAPING_SECONDS 5.0 /* a task that SIGKILL has not ended by then is stuck in the kernel */

enum {
    SYSCALL_STOP = SIGTRAP | 0x80,
    SLEEPERS_PER_TICK = 4 /* each costs a read of /proc */
};

struct tracer_state {
    struct tracking *tracking;
    struct tasks tasks;
    observer_set askers; /* for whom the tree is being held still */
    size_t next_sleeper;
};

static struct member *member_of(const struct tracer_state *state, const struct task *task)
{
    return tree_find(&state->tracking->tree, task->process);
}

static void forget(struct tracer_state *state, pid_t tid)
{
    struct task *task = tasks_find(&state->tasks, tid);
    TELL(state->tracking->observers, task_ended, tid);
    if (task)
        tasks_remove(&state->tasks, task);
}

static void let_go(struct tracer_state *state, struct task *task, enum task_state next)
{
    bool follows_call = interruption_prepare_resume(&task->interruption, task->tid);
    ptrace(task->reports_return || follows_call ? PTRACE_SYSCALL : PTRACE_CONT, task->tid, 0,
           (long)task->signal_number);
    task->signal_number = 0;
    tasks_move(&state->tasks, task, next);
}

static void resume(struct tracer_state *state, struct task *task)
{
    if (state->askers)
        tasks_move(&state->tasks, task, TASK_PAUSED);
    else
        let_go(state, task, TASK_RUNNING);
}

/* The task dies before it can notice, so that the command never sees what it would not alone. */
static void give_up(struct tracer_state *state, struct task *task, const char *reason)
{
    struct watched *seen = state->tracking->seen;
    const struct member *member = member_of(state, task);
    if (member && !*seen->tracer_obstacle)
        text_format(seen->tracer_obstacle, sizeof seen->tracer_obstacle, "%s %s",
                    tree_program(&state->tracking->tree, member)->name, reason);
    kill(task->tid, SIGKILL);
    let_go(state, task, TASK_RUNNING);
}

static pid_t event_message(pid_t tid)
{
    unsigned long message = 0;
    ptrace(PTRACE_GETEVENTMSG, tid, 0, &message);
    return (pid_t)message;
}

static void on_exec(struct tracer_state *state, pid_t tid, const struct rusage *usage)
{
    struct tracking *tracking = state->tracking;
    /* A thread that execs takes the leader's id, and its own ends without a word. */
    pid_t former = event_message(tid);
    if (former && former != tid)
        forget(state, former);
    struct task *task = tasks_find(&state->tasks, tid);
    if (task)
        tasks_remove(&state->tasks, task);
    task = tasks_add(&state->tasks, tid, TASK_STOPPED);
    task->process = tid;
    struct member *member = member_of(state, task);
    bool is_first = !tracking->tree.usage->processes;
    if (!member)
        member = tracking_add(tracking, tid, 0, false);
    if (is_first)
        tracking->launcher_bytes = (uint64_t)usage->ru_maxrss * KIB;
    else if (!member->shares_parents_memory)
        tracking_note_usage(tracking, member, usage);
    member->live_thread = tid;
    member->threads = 1;
    tracking_exec(tracking, member);
    if (is_first)
        TELL(tracking->observers, started, &tracking->gauge);
    if (is_first || former != tid)
        TELL(tracking->observers, task_began, tid);
    if (proc_has_lost_privilege(tid))
        give_up(state, task, "is setuid or has capabilities, which it loses under ptrace");
    else
        resume(state, task);
}

/* Makes it one more thread of `process`, or, if that is its own id, a child of `parent`. */
static void claim(struct tracer_state *state, struct task *task, pid_t process, pid_t parent,
                  bool shares_memory)
{
    struct tracking *tracking = state->tracking;
    task->process = process;
    struct member *member = member_of(state, task);
    if (process == task->tid) {
        tracking_add(tracking, process, parent, shares_memory);
    } else if (member) {
        member->threads++;
        tracking->tree.usage->most_threads =
            MAX(tracking->tree.usage->most_threads, member->threads);
    }
    TELL(tracking->observers, task_began, task->tid);
    if (task->state == TASK_UNCLAIMED)
        resume(state, task);
}

static void on_birth(struct tracer_state *state, const struct task creator, int event)
{
    pid_t tid = event_message(creator.tid);
    struct task *task = tasks_find(&state->tasks, tid);
    if (!tid || (task ? task->state != TASK_UNCLAIMED : !launch_can_await(tid)))
        return; /* it was claimed without us, or has ended already */
    bool is_thread = event == PTRACE_EVENT_CLONE && tgkill(creator.process, tid, 0) == 0;
    claim(state, task ? task : tasks_add(&state->tasks, tid, TASK_RUNNING),
          is_thread ? creator.process : tid, creator.process,
          creator.trap.kind == TRAP_SHARE_MEMORY ||
              (event == PTRACE_EVENT_VFORK && creator.trap.kind != TRAP_FORK));
}

/* A creator that is killed in its fork reports nothing. */
static void claim_orphans(struct tracer_state *state)
{
    for (size_t i = tasks_count(&state->tasks, TASK_UNCLAIMED); i-- > 0;) {
        struct task *task = tasks_at(&state->tasks, TASK_UNCLAIMED, i);
        struct resident resident;
        if (clock_seconds() >= task->since + PATIENCE_SECONDS &&
            proc_resident(task->tid, &resident))
            claim(state, task, resident.process, resident.parent,
                  proc_share_memory(task->tid, resident.parent));
    }
}

/* Lets the task do what it was stopped before. */
static void start_call(struct tracer_state *state, struct task *task)
{
    struct tracking *tracking = state->tracking;
    struct member *member = member_of(state, task);
    bool unsettles = false;
    if (member && tracking->reads_footprint) {
        unsettles = call_unsettles(&tracking->gauge, member, &task->trap);
        task->followers = observers_tell_call(tracking->observers, member, task->tid, &task->trap);
        task->reports_return =
            call_note_start(&tracking->gauge, member, &task->trap) || unsettles || task->followers;
    }
    if (member && task_is_leaving(task)) {
        TELL(tracking->observers, ending, &tracking->tree, member);
        tracking_remove(tracking, member);
    }
    let_go(state, task, unsettles ? TASK_AWAITED : TASK_RUNNING);
}

/* Returns whether the task has left to trap its process's closes. It then comes back. */
static bool trap_closes(struct tracer_state *state, struct task *task, const struct trap *trap)
{
    struct member *member = member_of(state, task);
    if (!member || member->closes != CLOSES_UNTRAPPED || !state->tracking->reads_footprint ||
        task->interruption.phase != REDO_NONE || !call_needs_closes(&state->tracking->gauge, trap))
        return false;
    member->closes = CLOSES_UNTRAPPABLE; /* until it has worked */
    if (!injection_start(&task->injection, task->tid))
        return false;
    task->reports_return = true;
    let_go(state, task, TASK_RUNNING);
    return true;
}

static void on_trap(struct tracer_state *state, struct task *task, struct trap trap)
{
    struct tracking *tracking = state->tracking;
    struct gauge *gauge = &tracking->gauge;
    struct member *member = member_of(state, task);
    if (member && trap.kind == TRAP_UNMAP && trap.length >= LARGE_RELEASE_BYTES &&
        observers_follow_releases(tracking->observers)) {
        tree_sample_member(&tracking->tree, member);
        TELL(tracking->observers, releasing, &tracking->tree, member);
    }
    if (member && trap.sandboxes)
        TELL(tracking->observers, sandboxing, member);
    if (member && tracking->reads_footprint) {
        trap = call_resolve(gauge, member, task->tid, trap);
        struct levels release = call_release(gauge, member, task->tid, &trap);
        if (!tracking->need && !tracking->tree.was_told_to_stop &&
            (observers_want_reading(tracking->observers) ||
             meter_needs_reading(&gauge->meter, release)))
            tracking_need(tracking, READING_BEFORE_RELEASE);
    }
    task->trap = trap;
    if (state->askers || (tracking->need && trap.kind != TRAP_NOTHING))
        tasks_move(&state->tasks, task, TASK_HELD);
    else
        start_call(state, task);
}

/* From the newest, which is likely to be the last to end, so that few searches are needed. */
static void choose_live_thread(const struct tracer_state *state, struct member *member)
{
    for (size_t i = state->tasks.all.count; i-- > 0;) {
        const struct task *task = table_at(&state->tasks.all, i);
        if (task->process == member->pid && !task_is_leaving(task)) {
            member->live_thread = task->tid;
            return;
        }
    }
}

static void lose_thread(struct tracer_state *state, struct member *member, struct task *task)
{
    task->trap = (struct trap){TRAP_EXIT};
    member->threads -= member->threads > 1;
    if (member->live_thread == task->tid)
        choose_live_thread(state, member);
}

/* This is the last chance to look: a zombie has no figures. */
static void on_exit_of(struct tracer_state *state, struct task *task)
{
    struct tracking *tracking = state->tracking;
    struct member *member = member_of(state, task);
    task->reports_return = false;
    task->interruption = (struct interruption){0};
    if (!member || member->threads > 1 || task_is_leaving(task)) {
        if (member && !task_is_leaving(task))
            lose_thread(state, member, task);
        /* One stack is too little to hold it for. Any others that are ending wait at this stop. */
        if (tracking->reads_footprint && !tracking->need && !tracking->tree.was_told_to_stop &&
            meter_needs_reading(&tracking->gauge.meter, (struct levels){gauge_stack_bytes()}))
            tracking_need(tracking, READING_BEFORE_RELEASE);
        let_go(state, task, TASK_RUNNING);
        return;
    }
    member->live_thread = task->tid;
    tree_sample_member(&tracking->tree, member);
    if (member->pid == tracking->root && !tracking->tree.is_past_final)
        tracking_need(tracking, READING_FINAL);
    on_trap(state, task, (struct trap){TRAP_EXIT});
}

static void end_call(struct task *task)
{
    task->trap = (struct trap){TRAP_NOTHING};
    task->reports_return = false;
    task->followers = 0;
}

static void on_syscall_stop(struct tracer_state *state, struct task *task)
{
    struct tracking *tracking = state->tracking;
    struct member *member = member_of(state, task);
    if (task->injection.address) {
        if (injection_finish(&task->injection, task->tid) && member)
            member->closes = CLOSES_TRAPPED;
    } else if (member && task->reports_return) {
        int64_t result = trap_result(task->tid);
        call_note_end(&tracking->gauge, member, task->tid, &task->trap, result);
        observers_tell_return(tracking->observers, task->followers, member, task->tid, &task->trap,
                              result);
    }
    end_call(task);
    interruption_follow(&task->interruption, task->tid);
}

static void undo_interruption(struct tracer_state *state, struct task *task, int number)
{
    const char *harm = interruption_undo(&task->interruption, task->tid, number);
    if (harm)
        state->tracking->seen->disturbance = harm;
}

/* As opposed to one that a process sent, which is the command's own affair. */
static bool is_from_terminal(pid_t tid, int number)
{
    siginfo_t info;
    return (number == SIGTTIN || number == SIGTTOU) && getsid(tid) == getsid(0) &&
           ptrace(PTRACE_GETSIGINFO, tid, 0, &info) == 0 && info.si_code == SI_KERNEL;
}

static void on_signal(struct tracer_state *state, struct task *task, int number)
{
    struct tracking *tracking = state->tracking;
    tracking->seen->used_terminal |= is_from_terminal(task->tid, number);
    task->signal_number = observers_own_signal(tracking->observers, task->tid, number) ? 0 : number;
    undo_interruption(state, task, task->signal_number);
}

static void on_stop_of(struct tracer_state *state, struct task *task, int event, int number)
{
    pid_t tid = task->tid;
    if (event == PTRACE_EVENT_SECCOMP) {
        struct trap trap = trap_of(tid);
        if (trap.conflict)
            give_up(state, task, trap.conflict);
        else if (!trap_closes(state, task, &trap))
            on_trap(state, task, trap);
        return;
    }
    if (event == PTRACE_EVENT_EXIT) {
        on_exit_of(state, task);
        return;
    }
    if (event == PTRACE_EVENT_STOP && number != SIGTRAP) {
        ptrace(PTRACE_LISTEN, tid, 0, 0); /* job control stopped it */
        tasks_move(&state->tasks, task, TASK_RUNNING);
        return;
    }
    if (event == PTRACE_EVENT_STOP) {
        undo_interruption(state, task, 0);
    } else if (event) {
        on_birth(state, *task, event);
        task = tasks_find(&state->tasks, tid);
        end_call(task);
    } else if (number == SYSCALL_STOP) {
        on_syscall_stop(state, task);
    } else {
        on_signal(state, task, number);
    }
    resume(state, task);
}

static void note_stop(void *context, pid_t tid, int status, const struct rusage *usage)
{
    struct tracer_state *state = context;
    int event = status >> 16, number = WSTOPSIG(status);
    struct task *task = tasks_find(&state->tasks, tid);
    state->tracking->seen->stops++;
    if (event == PTRACE_EVENT_EXEC) {
        on_exec(state, tid, usage);
    } else if (task) {
        tasks_move(&state->tasks, task, TASK_STOPPED);
        on_stop_of(state, task, event, number);
    } else if (event == PTRACE_EVENT_STOP && tid != state->tracking->root) {
        tasks_add(&state->tasks, tid, TASK_UNCLAIMED);
    } else {
        ptrace(PTRACE_CONT, tid, 0, (long)(event ? 0 : number)); /* killed before it began */
    }
}

static void note_end(void *context, pid_t tid, const struct rusage *usage)
{
    struct tracer_state *state = context;
    struct member *member = tree_find(&state->tracking->tree, tid);
    struct task *task = tasks_find(&state->tasks, tid);
    if (member) {
        tracking_note_usage(state->tracking, member, usage);
        tracking_remove(state->tracking, member);
    } else if (task && !task_is_leaving(task) && (member = member_of(state, task))) {
        /* One that is killed on its way out skips its last stop. */
        lose_thread(state, member, task);
    }
    forget(state, tid);
}

/* It may be waiting for a task that we hold, as a fork does for a userfaultfd's thread. */
static bool is_blocked(const struct task *task)
{
    char doing = proc_state(task->tid);
    if (doing == 'R')
        return false;
    if (doing == 'D')
        return clock_seconds() >= task->since + PATIENCE_SECONDS;
    return doing == 'S' || launch_is_silent(task->tid);
}

static void tick(void *context)
{
    struct tracer_state *state = context;
    struct tasks *tasks = &state->tasks;
    claim_orphans(state);
    for (size_t i = tasks_count(tasks, TASK_AWAITED); state->tracking->need && i-- > 0;) {
        struct task *task = tasks_at(tasks, TASK_AWAITED, i);
        if (is_blocked(task))
            tasks_move(tasks, task, TASK_RUNNING);
    }
    double now = clock_seconds();
    for (size_t i = 0; i < tasks->all.count; i++) {
        struct task *task = table_at(&tasks->all, i);
        interruption_end_if_due(&task->interruption, task->tid, now);
    }
    for (size_t i = MIN(tasks->all.count, SLEEPERS_PER_TICK); i-- > 0;) {
        struct task *task = table_at(&tasks->all, state->next_sleeper++ % tasks->all.count);
        interruption_note_sleep(&task->interruption, task->tid, now);
    }
}

/* One that sleeps is left alone, as to stop it would break into its system call. */
static bool pause_runners(struct tracer_state *state)
{
    struct tasks *tasks = &state->tasks;
    for (size_t i = tasks_count(tasks, TASK_RUNNING); i-- > 0;) {
        struct task *task = tasks_at(tasks, TASK_RUNNING, i);
        if (!task_is_leaving(task) && proc_state(task->tid) == 'R' &&
            interruption_request(&task->interruption, task->tid))
            tasks_move(tasks, task, TASK_AWAITED);
    }
    return tasks_count(tasks, TASK_AWAITED);
}

static void settle(void *context)
{
    struct tracer_state *state = context;
    struct tasks *tasks = &state->tasks;
    if (!state->tracking->need || tasks_count(tasks, TASK_AWAITED))
        return;
    if (state->askers && pause_runners(state))
        return; /* they woke meanwhile */
    observer_set askers = tracking_read(state->tracking, tasks_count(tasks, TASK_HELD));
    if (askers && !state->askers && pause_runners(state)) {
        state->askers = askers;
        return;
    }
    askers |= state->askers;
    state->askers = 0;
    tracking_finish_reading(state->tracking, askers);
    while (tasks_count(tasks, TASK_PAUSED))
        let_go(state, tasks_at(tasks, TASK_PAUSED, 0), TASK_RUNNING);
    while (tasks_count(tasks, TASK_HELD))
        start_call(state, tasks_at(tasks, TASK_HELD, 0));
}

static void kill_task(pid_t tid)
{
    kill(tid, SIGKILL);
    ptrace(PTRACE_CONT, tid, 0, 0); /* a signal does not end its last stop */
}

static void kill_all(void *context)
{
    struct tracer_state *state = context;
    struct tree *tree = &state->tracking->tree;
    const struct table *all = &state->tasks.all;
    while (tree->members.count)
        tracking_remove(state->tracking, table_at(&tree->members, 0));
    for (size_t i = 0; i < all->count; i++)
        kill_task(((const struct task *)table_at(all, i))->tid);
    int status;
    for (pid_t tid;
         all->count && (tid = launch_wait(clock_seconds() + REAPING_SECONDS, &status, NULL)) > 0;) {
        if (WIFSTOPPED(status))
            kill_task(tid);
        else
            forget(state, tid);
    }
}

static void prepare(const struct tracking *tracking, struct launch *launch)
{
    launch->ptrace_options = PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK | PTRACE_O_TRACECLONE |
                             PTRACE_O_TRACEEXEC | PTRACE_O_TRACEEXIT | PTRACE_O_TRACESYSGOOD |
                             PTRACE_O_TRACESECCOMP;
    launch->traps_paging = observers_follow_calls(tracking->observers);
}

static void *start(struct tracking *tracking)
{
    struct tracer_state *state = heap_new(HEAP_ANALYSIS, struct tracer_state);
    *state = (struct tracer_state){tracking, .tasks = tasks_new()};
    tracking->seen->was_traced = true;
    return state;
}

static void free_state(void *context)
{
    struct tracer_state *state = context;
    tasks_free(&state->tasks);
    heap_free(HEAP_ANALYSIS, state, sizeof *state);
}

const struct watcher tracer = {
    .name = "trace",
    .prepare = prepare,
    .start = start,
    .note_stop = note_stop,
    .note_end = note_end,
    .tick = tick,
    .settle = settle,
    .kill_all = kill_all,
    .free = free_state,
};
