#include "process/watch.h"

#include "base/clock.h"

#include <math.h>
#include <signal.h>
#include <sys/personality.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

#define TICK_SECONDS 0.002
#define LEFTOVER_SECONDS 0.1 /* for processes that were about to end anyway */
#define STOP_SECONDS 10.0

/* With many processes, tick less often rather than load them. */
enum {
    IDLE_PER_SAMPLING = 20
};

struct task {
    pid_t tid;
    pid_t process;   /* 0 if it is not yet known */
    bool is_held;    /* at its first stop, until its parent's event says what it is */
    bool has_exited; /* but is not reaped */
};

struct watch {
    const char *name;
    const struct watcher *watcher;
    struct watched *seen;
    struct tree tree;
    struct table tasks;
    struct serving serving;
    struct child root;
    uint64_t oom_kills;      /* before the command */
    uint64_t launcher_bytes; /* the RSS of the copy of mapbench that the root began as */
    double deadline;
    bool root_has_ended, is_past_final, is_stopping;
    struct error *error;
};

#define TELL(watch, what, ...)                                                               \
    ((watch)->watcher->what ? (watch)->watcher->what((watch)->watcher->context, __VA_ARGS__) \
                            : (void)0)

static struct task *task_of(const struct watch *watch, pid_t tid)
{
    return table_find(&watch->tasks, &tid);
}

static struct member *member_of(const struct watch *watch, pid_t tid)
{
    const struct task *task = task_of(watch, tid);
    return task ? tree_find(&watch->tree, task->process) : NULL;
}

static void forget(struct watch *watch, pid_t tid)
{
    struct task *task = task_of(watch, tid);
    if (task)
        table_remove(&watch->tasks, task);
}

static void take_final(struct watch *watch)
{
    if (watch->is_past_final)
        return;
    watch->is_past_final = true;
    tree_sample_final(&watch->tree);
    TELL(watch, final, &watch->tree);
}

static void begin_program(struct watch *watch, struct member *member)
{
    char path[PATH_MAX];
    struct resident resident;
    if (member->pid == watch->root.pid && !member->began_with_exec) {
        proc_resident(member->pid, &resident);
        watch->seen->had_huge_pages = resident.has_huge_pages;
        watch->seen->had_random_addresses = !(proc_personality(member->pid) & ADDR_NO_RANDOMIZE);
    } else {
        TELL(watch, ended, &watch->tree, member);
    }
    proc_program(member->pid, path);
    tree_exec(&watch->tree, member, path);
    TELL(watch, began, &watch->tree, member);
}

static void end_member(struct watch *watch, struct member *member)
{
    TELL(watch, ended, &watch->tree, member);
    tree_remove(&watch->tree, member);
}

/* VmHWM restarts at an exec. ru_maxrss does not, but also holds that of waited-for children. */
static void note_lifetime_peak(struct watch *watch, struct member *member,
                               const struct rusage *usage)
{
    uint64_t bytes = (uint64_t)usage->ru_maxrss * KIB;
    uint64_t floor = member->pid == watch->root.pid ? watch->launcher_bytes : 0;
    if (bytes > MAX(floor, watch->seen->usage.peak_rss_bytes))
        tree_raise_peak(&watch->tree, member, bytes);
}

static pid_t event_message(pid_t tid)
{
    unsigned long message = 0;
    ptrace(PTRACE_GETEVENTMSG, tid, 0, &message);
    return (pid_t)message;
}

static void on_exec(struct watch *watch, pid_t tid, const struct rusage *usage)
{
    /* A thread that execs takes the leader's id, and its own ends without a word. */
    pid_t former = event_message(tid);
    if (former != tid)
        forget(watch, former);
    *(struct task *)table_put(&watch->tasks, &tid) = (struct task){tid, .process = tid};
    struct member *member = member_of(watch, tid);
    if (!member)
        member = tree_add(&watch->tree, tid, NULL);
    if (tid == watch->root.pid && !member->began_with_exec)
        watch->launcher_bytes = (uint64_t)usage->ru_maxrss * KIB;
    else if (!member->shares_parents_memory)
        note_lifetime_peak(watch, member, usage);
    begin_program(watch, member);
}

static void on_birth(struct watch *watch, pid_t parent_tid, int event)
{
    pid_t tid = event_message(parent_tid);
    struct member *parent = member_of(watch, parent_tid);
    struct resident resident = {.process = tid};
    if (event == PTRACE_EVENT_CLONE)
        proc_resident(tid, &resident);
    if (!resident.process || !tid)
        return;
    struct task *task = table_put(&watch->tasks, &tid);
    task->process = resident.process;
    if (task->process == tid)
        tree_add(&watch->tree, tid, parent)->shares_parents_memory = event == PTRACE_EVENT_VFORK;
    else if (parent)
        parent->threads++;
    if (task->is_held)
        ptrace(PTRACE_CONT, tid, 0, 0);
}

static void choose_spokesman(const struct watch *watch, struct member *member)
{
    for (size_t i = 0; i < watch->tasks.count; i++) {
        const struct task *task = table_at(&watch->tasks, i);
        if (task->process == member->pid && !task->has_exited)
            member->live_thread = task->tid;
    }
}

/* This is the last chance to look: a zombie has no figures. */
static void on_exit_of(struct watch *watch, pid_t tid)
{
    struct member *member = member_of(watch, tid);
    if (!member)
        return;
    task_of(watch, tid)->has_exited = true;
    member->live_thread = tid;
    tree_sample_member(&watch->tree, member);
    if (--member->threads) {
        choose_spokesman(watch, member);
        return;
    }
    if (member->pid == watch->root.pid)
        take_final(watch);
    else
        tree_sample_proportional(&watch->tree);
    TELL(watch, ending, &watch->tree, member);
    end_member(watch, member);
}

static void on_release(struct watch *watch, pid_t tid)
{
    struct member *member = member_of(watch, tid);
    if (!member)
        return;
    tree_sample_member(&watch->tree, member);
    TELL(watch, releasing, &watch->tree, member);
}

static bool handle_stop(struct watch *watch, pid_t tid, int status, const struct rusage *usage)
{
    int event = status >> 16, signal_number = WSTOPSIG(status);
    if (!event && (signal_number == SIGTTIN || signal_number == SIGTTOU) &&
        getsid(tid) == getsid(0))
        return launch_check(watch->name, status, -1, watch->error);
    if (event == PTRACE_EVENT_STOP && !task_of(watch, tid)) {
        ((struct task *)table_put(&watch->tasks, &tid))->is_held = true;
        return true;
    }
    if (event == PTRACE_EVENT_EXEC)
        on_exec(watch, tid, usage);
    else if (event == PTRACE_EVENT_EXIT)
        on_exit_of(watch, tid);
    else if (event == PTRACE_EVENT_SECCOMP)
        on_release(watch, tid);
    else if (event == PTRACE_EVENT_FORK || event == PTRACE_EVENT_VFORK ||
             event == PTRACE_EVENT_CLONE)
        on_birth(watch, tid, event);
    if (event == PTRACE_EVENT_STOP && signal_number != SIGTRAP)
        ptrace(PTRACE_LISTEN, tid, 0, 0); /* job control stopped it */
    else
        ptrace(PTRACE_CONT, tid, 0, (long)(event ? 0 : signal_number));
    return true;
}

/* Without ptrace. Orphans come to us, so the search starts from our own children. */
static void poll_for_members(struct watch *watch)
{
    struct tree *tree = &watch->tree;
    struct pids found = {0};
    proc_children(getpid(), &found);
    for (size_t i = 0; i < found.list.count; i++) {
        pid_t pid = found.list.items[i];
        char path[PATH_MAX];
        proc_program(pid, path);
        if (pid == watch->serving.load.pid || !*path)
            continue;
        struct member *member = tree_find(tree, pid);
        member = member ? member : tree_add(tree, pid, NULL);
        if (!starts_with(base_name(path), tree_program(tree, member)->name))
            begin_program(watch, member);
        proc_children(pid, &found);
    }
    array_free(HEAP_ANALYSIS, &found.list);
    for (size_t i = tree->members.count; i-- > 0;) {
        struct member *member = table_at(&tree->members, i);
        if (member->pid != watch->root.pid && !proc_resident(member->pid, &(struct resident){0}))
            end_member(watch, member);
    }
}

static double seconds_of(struct timeval time)
{
    return (double)time.tv_sec + (double)time.tv_usec / 1e6;
}

static bool note_end_of_root(struct watch *watch, int status, const struct rusage *usage)
{
    struct watched *seen = watch->seen;
    int stop_signal = watch->serving.plan->stop_signal;
    watch->root_has_ended = true;
    watch->deadline = clock_seconds() + (watch->is_stopping ? STOP_SECONDS : LEFTOVER_SECONDS);
    /* The sum at the exits lacks their teardown; rusage lacks children that nobody waited for. */
    seen->usage.cpu_seconds =
        MAX(seen->usage.cpu_seconds, seconds_of(usage->ru_utime) + seconds_of(usage->ru_stime));
    if (watch->is_stopping) {
        bool obeyed = WIFSIGNALED(status) ? WTERMSIG(status) == stop_signal
                                          : WEXITSTATUS(status) == 128 + stop_signal;
        seen->status = obeyed ? 0 : status;
        return true;
    }
    seen->wall_seconds = clock_seconds() - watch->tree.started;
    seen->status = status;
    return status || !serving_is_planned(watch->serving.plan) ||
           fail_measurement(watch->error,
                            "%s ended before it was told to stop; keep it in the foreground",
                            watch->name);
}

/* A shell hides the fate of all but the last command of a pipeline. */
static void note_death(struct watch *watch, int signal_number)
{
    static const int crashes[] = {SIGSEGV, SIGBUS, SIGABRT, SIGILL, SIGFPE, SIGSYS};
    for (size_t i = 0; i < LENGTH(crashes); i++)
        if (signal_number == crashes[i])
            watch->seen->fatal_signal = signal_number;
    /* Programs kill their own helpers too, so this is a failure only if the kernel did it. */
    watch->seen->had_killed_child |= signal_number == SIGKILL && !watch->is_stopping;
    if (signal_number == SIGKILL && proc_oom_kills() > watch->oom_kills)
        watch->seen->fatal_signal = signal_number;
}

static bool handle_end(struct watch *watch, pid_t tid, int status, const struct rusage *usage)
{
    struct member *member = tree_find(&watch->tree, tid);
    if (member) {
        note_lifetime_peak(watch, member, usage);
        end_member(watch, member);
    }
    forget(watch, tid);
    if (tid == watch->root.pid)
        return note_end_of_root(watch, status, usage);
    if (WIFSIGNALED(status))
        note_death(watch, WTERMSIG(status));
    return true;
}

static void tick(struct watch *watch)
{
    if (!watch->root.is_traced)
        poll_for_members(watch);
    tree_sample(&watch->tree);
    TELL(watch, tick, &watch->tree);
}

static bool serve(struct watch *watch)
{
    if (watch->is_stopping || watch->root_has_ended)
        return true;
    if (!serving_step(&watch->serving, &watch->tree, watch->error))
        return false;
    if (watch->serving.is_due_to_stop) {
        watch->seen->wall_seconds = clock_seconds() - watch->tree.started;
        take_final(watch);
        serving_finish(&watch->serving);
        kill(-watch->root.pid, watch->serving.plan->stop_signal);
        watch->is_stopping = true;
        watch->deadline = clock_seconds() + STOP_SECONDS;
    }
    return true;
}

static bool handle(struct watch *watch, pid_t tid, int status, const struct rusage *usage)
{
    if (tid == watch->serving.load.pid)
        return serving_note_end_of_load(&watch->serving, status, watch->error);
    return WIFSTOPPED(status) ? handle_stop(watch, tid, status, usage)
                              : handle_end(watch, tid, status, usage);
}

static bool follow(struct watch *watch, double timeout_seconds)
{
    double next_tick = watch->tree.started + TICK_SECONDS;
    while (!watch->root_has_ended || watch->tree.members.count) {
        int status;
        struct rusage usage;
        pid_t tid = launch_wait(MIN(next_tick, watch->deadline), &status, &usage);
        if (tid > 0 && !handle(watch, tid, status, &usage))
            return false;
        if (tid > 0)
            continue;
        double before = clock_seconds();
        if (tid < 0 || before >= watch->deadline)
            break;
        tick(watch);
        double after = clock_seconds();
        next_tick = after + MAX(TICK_SECONDS, (after - before) * IDLE_PER_SAMPLING);
        tree_sample_proportional(&watch->tree);
        if (!serve(watch))
            return false;
    }
    if (watch->root_has_ended)
        return true;
    return watch->is_stopping
               ? fail_measurement(
                     watch->error,
                     "%s did not stop within %g s of its signal; try another --stop-signal",
                     watch->name, STOP_SECONDS)
               : fail_measurement(watch->error, "%s timed out after %g s and was killed",
                                  watch->name, timeout_seconds);
}

static void kill_the_rest(struct watch *watch)
{
    struct tree *tree = &watch->tree;
    serving_finish(&watch->serving);
    tick(watch);
    watch->seen->killed_leftovers = tree->members.count && !watch->is_stopping;
    while (tree->members.count) {
        struct member *member = table_at(&tree->members, 0);
        kill(member->pid, SIGKILL);
        end_member(watch, member);
    }
    for (size_t i = 0; i < watch->tasks.count; i++)
        kill(((const struct task *)table_at(&watch->tasks, i))->tid, SIGKILL);
    int status;
    for (pid_t tid;
         watch->tasks.count && (tid = launch_wait(clock_seconds() + 5, &status, NULL)) > 0;) {
        if (WIFSTOPPED(status)) {
            kill(tid, SIGKILL);
            ptrace(PTRACE_CONT, tid, 0, 0);
        } else {
            forget(watch, tid);
        }
    }
    launch_finish(watch->root.pid);
}

static void adopt_root(struct watch *watch)
{
    pid_t root = watch->root.pid;
    watch->tree.started = watch->tree.proportional_at = watch->root.started;
    watch->seen->was_traced = watch->root.is_traced;
    if (watch->root.is_traced)
        return;
    struct resident own;
    proc_resident(getpid(), &own);
    watch->launcher_bytes = own.anonymous_bytes + MIB;
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    begin_program(watch, tree_add(&watch->tree, root, NULL));
    tick(watch);
}

bool watch_command(struct launch launch, const struct watch_plan *plan,
                   const struct watcher *watcher, struct watched *watched, struct error *error)
{
    *watched = (struct watched){0};
    struct watch watch = {launch.argv[0],
                          watcher,
                          watched,
                          tree_new(&watched->usage),
                          TABLE_OF(HEAP_ANALYSIS, struct task, process),
                          {&plan->serving, launch.folder, .load_errors = -1},
                          .oom_kills = proc_oom_kills(),
                          .error = error};
    launch.ptrace_options = PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK | PTRACE_O_TRACECLONE |
                            PTRACE_O_TRACEEXEC | PTRACE_O_TRACEEXIT |
                            (watcher->releasing ? PTRACE_O_TRACESECCOMP : 0);
    launch.may_go_untraced = true;
    if (!launch_start(&launch, &watch.root, error))
        return false;
    watch.deadline =
        plan->timeout_seconds > 0 ? watch.root.started + plan->timeout_seconds : INFINITY;
    adopt_root(&watch);
    bool ended = follow(&watch, plan->timeout_seconds);
    kill_the_rest(&watch);
    table_free(&watch.tasks);
    tree_free(&watch.tree);
    return ended;
}
