#include "watch/tracer.h"

#include "base/clock.h"
#include "process/launch.h"
#include "watch/interruptions.h"

#include <signal.h>
#include <sys/personality.h>
#include <sys/ptrace.h>
#include <sys/wait.h>

#define LARGE_RELEASE_BYTES (64 * KIB)

enum {
    SYSCALL_STOP = SIGTRAP | 0x80
};

struct task {
    pid_t tid;
    pid_t process;      /* 0 if it is not yet known */
    bool awaits_parent; /* at its first stop, until its parent's event says what it is */
    bool has_exited;    /* but is not reaped */
    bool is_held, is_unsettled;
    observer_set followers;
    struct trap trap; /* the latest */
    struct restarted_call restarted;
};

void tracer_init(struct tracer *tracer, const struct observers *observers, struct usage *usage,
                 bool has_meter)
{
    *tracer = (struct tracer){observers, tree_new(usage), .has_meter = has_meter,
                              .tasks = TABLE_OF(HEAP_ANALYSIS, struct task, process)};
    tracer->meter = meter_new(&tracer->tree);
}

void tracer_free(struct tracer *tracer)
{
    meter_free(&tracer->meter);
    tree_free(&tracer->tree);
    table_free(&tracer->tasks);
    array_free(HEAP_ANALYSIS, &tracer->held.list);
    array_free(HEAP_ANALYSIS, &tracer->unsettled.list);
}

static struct task *task_of(const struct tracer *tracer, pid_t tid)
{
    return table_find(&tracer->tasks, &tid);
}

static struct member *member_of(const struct tracer *tracer, const struct task *task)
{
    return task ? tree_find(&tracer->tree, task->process) : NULL;
}

/* Whatever it was doing is over. */
static void note_news_of(struct tracer *tracer, struct task *task)
{
    if (task && task->is_unsettled) {
        pid_t *listed = tracer->unsettled.list.items;
        while (*listed != task->tid)
            listed++;
        *listed = tracer->unsettled.list.items[--tracer->unsettled.list.count];
    }
    if (task)
        task->is_unsettled = task->is_held = false;
}

static void forget(struct tracer *tracer, pid_t tid)
{
    struct task *task = task_of(tracer, tid);
    note_news_of(tracer, task);
    TELL(tracer->observers, task_ended, tid);
    if (task)
        table_remove(&tracer->tasks, task);
}

void tracer_begin_program(struct tracer *tracer, struct member *member)
{
    struct usage *usage = tracer->tree.usage;
    char path[PATH_MAX];
    struct resident resident;
    if (member->pid == tracer->root && !member->began_with_exec) {
        proc_resident(member->pid, &resident);
        usage->had_huge_pages = resident.has_huge_pages;
        usage->had_random_addresses = !(proc_personality(member->pid) & ADDR_NO_RANDOMIZE);
    } else {
        TELL(tracer->observers, ended, &tracer->tree, member);
    }
    /* Its descriptors outlive the exec. */
    struct file_holdings files = ram_files_inherit(&tracer->meter.files, &member->files);
    files.maps_are_stale = files.descriptors_are_stale = files.list.count;
    meter_note_departure(&tracer->meter, member);
    proc_program(member->pid, path);
    tree_exec(&tracer->tree, member, path);
    member->files = files;
    if (proc_has_lost_privilege(member->pid))
        text_format(usage->unprivileged_program, sizeof usage->unprivileged_program, "%s",
                    base_name(path));
    usage->has_other_abi |= proc_is_32_bit(member->pid);
    TELL(tracer->observers, began, &tracer->tree, member);
}

void tracer_end_member(struct tracer *tracer, struct member *member)
{
    TELL(tracer->observers, ended, &tracer->tree, member);
    meter_note_departure(&tracer->meter, member);
    tree_remove(&tracer->tree, member);
}

/* VmHWM restarts at an exec. ru_maxrss does not, but also holds that of waited-for children. */
static void note_lifetime_peak(struct tracer *tracer, struct member *member,
                               const struct rusage *usage)
{
    uint64_t bytes = (uint64_t)usage->ru_maxrss * KIB;
    uint64_t floor = member->pid == tracer->root ? tracer->launcher_bytes : 0;
    if (bytes > MAX(floor, tracer->tree.usage->peak_rss_bytes))
        tree_raise_peak(&tracer->tree, member, bytes);
}

static pid_t event_message(pid_t tid)
{
    unsigned long message = 0;
    ptrace(PTRACE_GETEVENTMSG, tid, 0, &message);
    return (pid_t)message;
}

static void on_exec(struct tracer *tracer, pid_t tid, const struct rusage *usage)
{
    /* A thread that execs takes the leader's id, and its own ends without a word. */
    pid_t former = event_message(tid);
    if (former != tid)
        forget(tracer, former);
    *(struct task *)table_put(&tracer->tasks, &tid) = (struct task){tid, .process = tid};
    struct member *member = tree_find(&tracer->tree, tid);
    if (!member)
        member = tree_add(&tracer->tree, tid, NULL, false);
    bool is_first = tid == tracer->root && !member->began_with_exec;
    if (is_first)
        tracer->launcher_bytes = (uint64_t)usage->ru_maxrss * KIB;
    else if (!member->shares_parents_memory)
        note_lifetime_peak(tracer, member, usage);
    tracer_begin_program(tracer, member);
    if (is_first)
        TELL(tracer->observers, started, &tracer->meter);
    if (is_first || former != tid)
        TELL(tracer->observers, task_began, tid);
}

static void on_birth(struct tracer *tracer, const struct task creator, int event)
{
    pid_t tid = event_message(creator.tid);
    struct resident resident = {.process = tid};
    if (event == PTRACE_EVENT_CLONE)
        proc_resident(tid, &resident);
    if (!resident.process || !tid)
        return;
    struct task *task = table_put(&tracer->tasks, &tid);
    struct member *parent = member_of(tracer, &creator);
    task->process = resident.process;
    if (task->process == tid) {
        bool shares = creator.trap.kind == TRAP_SHARE_MEMORY ||
                      (event == PTRACE_EVENT_VFORK && creator.trap.kind != TRAP_FORK);
        struct member *child = tree_add(&tracer->tree, tid, parent, shares);
        if (tracer->has_meter && (parent = member_of(tracer, &creator)))
            meter_note_fork(&tracer->meter, parent, child);
        TELL(tracer->observers, forked, &tracer->tree, child);
    } else if (parent) {
        parent->threads++;
        tracer->tree.usage->most_threads = MAX(tracer->tree.usage->most_threads, parent->threads);
    }
    TELL(tracer->observers, task_began, tid);
    task_of(tracer, creator.tid)->trap.kind = TRAP_NOTHING;
    if (task->awaits_parent)
        ptrace(PTRACE_CONT, tid, 0, 0);
}

/* Lets the task do what it was stopped before. */
static void go_on(struct tracer *tracer, struct task *task)
{
    struct member *member = member_of(tracer, task);
    bool awaits_end = false;
    if (member && tracer->has_meter) {
        task->is_unsettled = meter_is_unsettled_by(&tracer->meter, member, &task->trap);
        task->followers = observers_tell_call(tracer->observers, member, task->tid, &task->trap);
        awaits_end =
            task->is_unsettled || task->followers || meter_awaits_end_of(member, &task->trap);
        meter_note_start(&tracer->meter, member, &task->trap);
    }
    if (task->is_unsettled)
        *array_push(HEAP_ANALYSIS, &tracer->unsettled.list) = task->tid;
    if (member && task->trap.kind == TRAP_EXIT) {
        TELL(tracer->observers, ending, &tracer->tree, member);
        tracer_end_member(tracer, member);
    }
    ptrace(awaits_end || task->restarted.stops_left ? PTRACE_SYSCALL : PTRACE_CONT, task->tid, 0,
           0);
}

static void on_trap(struct tracer *tracer, struct task *task, struct trap trap)
{
    struct member *member = member_of(tracer, task);
    task->trap = trap;
    if (member && trap.kind == TRAP_UNMAP && trap.length >= LARGE_RELEASE_BYTES &&
        observers_follow_releases(tracer->observers)) {
        tree_sample_member(&tracer->tree, member);
        TELL(tracer->observers, releasing, &tracer->tree, member);
    }
    if (member && tracer->has_meter)
        tracer->wants_reading |= meter_needs_reading(&tracer->meter, member, task->tid, &task->trap,
                                                     tracer->wants_reading);
    task->is_held = tracer->wants_reading && task->trap.kind != TRAP_NOTHING;
    if (task->is_held)
        *array_push(HEAP_ANALYSIS, &tracer->held.list) = task->tid;
    else
        go_on(tracer, task);
}

/* From the newest, which is likely to be the last to end, so that few searches are needed. */
static void choose_live_thread(const struct tracer *tracer, struct member *member)
{
    for (size_t i = tracer->tasks.count; i-- > 0;) {
        const struct task *task = table_at(&tracer->tasks, i);
        if (task->process == member->pid && !task->has_exited) {
            member->live_thread = task->tid;
            return;
        }
    }
}

/* This is the last chance to look: a zombie has no figures. */
static void on_exit_of(struct tracer *tracer, struct task *task)
{
    struct member *member = member_of(tracer, task);
    bool is_last = member && !task->has_exited && !--member->threads;
    task->has_exited = true;
    if (!is_last) {
        if (member && member->live_thread == task->tid)
            choose_live_thread(tracer, member);
        ptrace(PTRACE_CONT, task->tid, 0, 0);
        return;
    }
    member->live_thread = task->tid;
    tree_sample_member(&tracer->tree, member);
    if (member->pid == tracer->root && !tracer->tree.is_past_final)
        tracer->wants_reading = tracer->wants_final = true;
    on_trap(tracer, task, (struct trap){TRAP_EXIT});
}

static void on_return(struct tracer *tracer, struct task *task)
{
    struct member *member = member_of(tracer, task);
    if (task->restarted.stops_left) {
        interruption_follow(&task->restarted, task->tid);
    } else if (member) {
        int64_t result = trap_result(task->tid);
        meter_note_end(&tracer->meter, member, task->tid, &task->trap, result);
        observers_tell_return(tracer->observers, task->followers, member, task->tid, &task->trap,
                              result);
    }
    task->followers = 0;
    task->trap.kind = TRAP_NOTHING;
}

void tracer_handle_stop(struct tracer *tracer, pid_t tid, int status, const struct rusage *usage)
{
    int event = status >> 16, number = WSTOPSIG(status);
    struct task *task = task_of(tracer, tid);
    note_news_of(tracer, task);
    if (event == PTRACE_EVENT_EXEC) {
        on_exec(tracer, tid, usage);
    } else if (!task && event == PTRACE_EVENT_STOP && tid != tracer->root) {
        ((struct task *)table_put(&tracer->tasks, &tid))->awaits_parent = true;
        return;
    } else if (task && event == PTRACE_EVENT_SECCOMP) {
        on_trap(tracer, task, trap_of(tid));
        return;
    } else if (task && event == PTRACE_EVENT_EXIT) {
        on_exit_of(tracer, task);
        return;
    } else if (task && (event == PTRACE_EVENT_FORK || event == PTRACE_EVENT_VFORK ||
                        event == PTRACE_EVENT_CLONE)) {
        on_birth(tracer, *task, event);
    } else if (task && number == SYSCALL_STOP) {
        on_return(tracer, task);
    } else if (!event && observers_own_signal(tracer->observers, tid, number)) {
        number = 0;
    } else if (task && !event) {
        interruption_undo(&task->restarted, tid, number);
    }
    task = task_of(tracer, tid);
    if (event == PTRACE_EVENT_STOP && number != SIGTRAP)
        ptrace(PTRACE_LISTEN, tid, 0, 0); /* job control stopped it */
    else
        ptrace(task && task->restarted.stops_left ? PTRACE_SYSCALL : PTRACE_CONT, tid, 0,
               (long)(event || number == SYSCALL_STOP ? 0 : number));
}

void tracer_handle_end(struct tracer *tracer, pid_t tid, const struct rusage *usage)
{
    struct member *member = tree_find(&tracer->tree, tid);
    struct task *task = task_of(tracer, tid);
    if (member) {
        note_lifetime_peak(tracer, member, usage);
        tracer_end_member(tracer, member);
    } else if (task && !task->has_exited && (member = member_of(tracer, task))) {
        /* A thread that was killed on its way out skips its last stop. */
        task->has_exited = true;
        member->threads -= member->threads > 1;
        choose_live_thread(tracer, member);
    }
    forget(tracer, tid);
}

void tracer_forget_sleepers(struct tracer *tracer)
{
    for (size_t i = tracer->unsettled.list.count; i-- > 0;) {
        pid_t tid = tracer->unsettled.list.items[i];
        char state = proc_state(tid);
        if (state == 'S' || (state == 'Z' && launch_is_silent(tid)))
            note_news_of(tracer, task_of(tracer, tid));
    }
}

void tracer_settle(struct tracer *tracer)
{
    if (!tracer->wants_reading || tracer->unsettled.list.count)
        return;
    double started = seconds_on(CLOCK_THREAD_CPUTIME_ID);
    struct reading reading = tracer->has_meter ? meter_read(&tracer->meter) : (struct reading){0};
    TELL(tracer->observers, read, &reading.footprint, tracer->wants_final);
    observers_tell_still(
        tracer->observers,
        observers_wanting_still(tracer->observers, &reading.footprint, tracer->wants_final),
        &tracer->tree, &reading.footprint, tracer->wants_final);
    tracer->reading_seconds = seconds_on(CLOCK_THREAD_CPUTIME_ID) - started;
    if (tracer->wants_final) {
        tree_sample_final(&tracer->tree, &reading.footprint, reading.proportional);
        TELL(tracer->observers, final, &tracer->tree);
    }
    tracer->wants_reading = tracer->wants_final = false;
    array_for_each(const pid_t, tid, &tracer->held.list) {
        struct task *task = task_of(tracer, *tid);
        if (task && task->is_held) {
            task->is_held = false;
            go_on(tracer, task);
        }
    }
    tracer->held.list.count = 0;
}

void tracer_kill_all(struct tracer *tracer)
{
    while (tracer->tree.members.count) {
        struct member *member = table_at(&tracer->tree.members, 0);
        kill(member->pid, SIGKILL);
        tracer_end_member(tracer, member);
    }
    for (size_t i = 0; i < tracer->tasks.count; i++) {
        pid_t tid = ((const struct task *)table_at(&tracer->tasks, i))->tid;
        kill(tid, SIGKILL);
        ptrace(PTRACE_CONT, tid, 0, 0); /* a signal does not end its last stop */
    }
    int status;
    for (pid_t tid;
         tracer->tasks.count && (tid = launch_wait(clock_seconds() + 5, &status, NULL)) > 0;) {
        if (WIFSTOPPED(status)) {
            kill(tid, SIGKILL);
            ptrace(PTRACE_CONT, tid, 0, 0);
        } else {
            forget(tracer, tid);
        }
    }
}
