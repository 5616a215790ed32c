#include "measure/watch.h"

#include "base/table.h"
#include "measure/clock.h"
#include "measure/proc.h"

#include <math.h>
#include <signal.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

#define TICK_SECONDS 0.002

/* With many processes, tick less often rather than load them. */
enum {
    IDLE_PER_SAMPLING = 20
};

struct task {
    pid_t tid;
    pid_t process;
    bool is_lending; /* its memory, to the child of a vfork */
};

struct watch {
    const struct watcher *watcher;
    struct observation *seen;
    struct table tasks;
    double started;
    uint64_t oom_kills; /* before the command */
    int fatal_signal;   /* that ended a descendant */
    bool has_execd;     /* until then the child is a copy of mapbench */
};

static uint64_t elapsed_ms(const struct watch *watch)
{
    return (uint64_t)((clock_seconds() - watch->started) * 1000);
}

static uint64_t sample(struct watch *watch, pid_t tid)
{
    struct observation *seen = watch->seen;
    struct resident now;
    if (!watch->has_execd || !proc_resident(tid, &now))
        return 0;
    uint64_t bytes = now.anonymous_bytes + now.file_bytes;
    seen->peak_rss_bytes = MAX(seen->peak_rss_bytes, now.peak_bytes);
    seen->peak_anonymous_bytes = MAX(seen->peak_anonymous_bytes, now.anonymous_bytes);
    seen->peak_file_bytes = MAX(seen->peak_file_bytes, now.file_bytes);
    timeline_add(&seen->rss, elapsed_ms(watch), bytes);
    return bytes;
}

static void tick(struct watch *watch)
{
    uint64_t total = 0;
    for (size_t i = 0; i < watch->tasks.count; i++) {
        const struct task *task = table_at(&watch->tasks, i);
        total += task->tid == task->process && !task->is_lending ? sample(watch, task->tid) : 0;
    }
    watch->seen->peak_tree_rss_bytes = MAX(watch->seen->peak_tree_rss_bytes, total);
    if (watch->watcher->tick)
        watch->watcher->tick(watch->watcher->context, elapsed_ms(watch));
}

static void forget(struct watch *watch, pid_t tid)
{
    struct task *task = table_find(&watch->tasks, &tid);
    if (task)
        table_remove(&watch->tasks, task);
}

static const struct task *task_of(struct watch *watch, pid_t tid)
{
    struct task *task = table_find(&watch->tasks, &tid);
    if (task)
        return task;
    struct resident resident;
    proc_resident(tid, &resident);
    task = table_put(&watch->tasks, &tid);
    task->process = resident.process;
    watch->seen->processes += task->process == tid;
    return task;
}

static double cpu_seconds_of(pid_t process)
{
    clockid_t clock;
    return clock_getcpuclockid(process, &clock) == 0 ? seconds_on(clock) : 0;
}

static void handle_stop(struct watch *watch, pid_t tid, int status)
{
    const struct watcher *watcher = watch->watcher;
    pid_t process = task_of(watch, tid)->process;
    int event = status >> 16, signal_number = WSTOPSIG(status);
    if (event == PTRACE_EVENT_EXEC) {
        /* A thread that execs takes the leader's id, and its own ends without a word. */
        unsigned long former = 0;
        if (ptrace(PTRACE_GETEVENTMSG, tid, 0, &former) == 0 && (pid_t)former != tid)
            forget(watch, (pid_t)former);
        watch->has_execd = true;
        if (watcher->exec)
            watcher->exec(watcher->context, tid);
    } else if (event == PTRACE_EVENT_EXIT) {
        sample(watch, tid); /* the last chance: a zombie has no figures */
        watch->seen->cpu_seconds += tid == process ? cpu_seconds_of(process) : 0;
        if (tid == process && watcher->exit)
            watcher->exit(watcher->context, tid);
    } else if (event == PTRACE_EVENT_VFORK || event == PTRACE_EVENT_VFORK_DONE) {
        struct task *lender = table_find(&watch->tasks, &process);
        if (lender)
            lender->is_lending = event == PTRACE_EVENT_VFORK;
    }
    if (event == PTRACE_EVENT_STOP && signal_number != SIGTRAP)
        ptrace(PTRACE_LISTEN, tid, 0, 0); /* job control stopped it */
    else
        ptrace(PTRACE_CONT, tid, 0, (long)(event ? 0 : signal_number));
}

static void kill_the_rest(struct watch *watch)
{
    for (size_t i = 0; i < watch->tasks.count; i++) {
        pid_t tid = ((const struct task *)table_at(&watch->tasks, i))->tid;
        sample(watch, tid);
        kill(tid, SIGKILL);
    }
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
    launch_finish();
}

static double seconds_of(struct timeval time)
{
    return (double)time.tv_sec + (double)time.tv_usec / 1e6;
}

static void note_end(struct watch *watch, int status, const struct rusage *usage)
{
    struct observation *seen = watch->seen;
    seen->wall_seconds = clock_seconds() - watch->started;
    seen->status = status;
    /* The sum at the exits lacks their teardown; rusage lacks children that nobody waited for. */
    seen->cpu_seconds =
        MAX(seen->cpu_seconds, seconds_of(usage->ru_utime) + seconds_of(usage->ru_stime));
    seen->killed_leftovers = watch->tasks.count > 0;

    /* The kernel's mark restarts at exec. ru_maxrss does not, and can be believed when it is
     * clearly more than the copy of mapbench that the command began as. */
    struct resident own;
    proc_resident(getpid(), &own);
    uint64_t lifetime_peak = (uint64_t)usage->ru_maxrss * KIB;
    if (lifetime_peak > MAX(own.peak_bytes, seen->peak_rss_bytes) + MIB)
        seen->peak_rss_bytes = lifetime_peak;
    seen->peak_tree_rss_bytes = MAX(seen->peak_tree_rss_bytes, seen->peak_rss_bytes);
}

/* A shell hides the fate of all but the last command of a pipeline. */
static void note_death(struct watch *watch, int signal_number)
{
    static const int crashes[] = {SIGSEGV, SIGBUS, SIGABRT, SIGILL, SIGFPE, SIGSYS};
    for (size_t i = 0; i < LENGTH(crashes); i++)
        if (signal_number == crashes[i])
            watch->fatal_signal = signal_number;
    /* Programs kill their own helpers too, so this is a failure only if the kernel did it. */
    watch->seen->had_killed_child |= signal_number == SIGKILL;
    if (signal_number == SIGKILL && proc_oom_kills() > watch->oom_kills)
        watch->fatal_signal = signal_number;
}

/* False on a timeout. */
static bool follow(struct watch *watch, pid_t root, double deadline)
{
    double next_tick = watch->started + TICK_SECONDS;
    for (;;) {
        int status;
        struct rusage usage;
        pid_t tid = launch_wait(MIN(next_tick, deadline), &status, &usage);
        if (tid > 0 && WIFSTOPPED(status)) {
            handle_stop(watch, tid, status);
        } else if (tid > 0) {
            forget(watch, tid);
            if (tid == root) {
                note_end(watch, status, &usage);
                return true;
            }
            if (WIFSIGNALED(status))
                note_death(watch, WTERMSIG(status));
        } else {
            double before = clock_seconds();
            if (tid < 0 || before >= deadline)
                return false;
            tick(watch);
            double after = clock_seconds();
            next_tick = after + MAX(TICK_SECONDS, (after - before) * IDLE_PER_SAMPLING);
        }
    }
}

bool watch_command(struct launch launch, double timeout_seconds, const struct watcher *watcher,
                   struct observation *observation, struct error *error)
{
    *observation = (struct observation){0};
    struct watch watch = {watcher, observation, TABLE_OF(HEAP_ANALYSIS, struct task, process),
                          .oom_kills = proc_oom_kills()};
    launch.ptrace_options = PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK | PTRACE_O_TRACEVFORKDONE |
                            PTRACE_O_TRACECLONE | PTRACE_O_TRACEEXEC | PTRACE_O_TRACEEXIT;
    pid_t root = launch_start(&launch, &watch.started, error);
    if (root < 0)
        return false;
    task_of(&watch, root);
    bool ended =
        follow(&watch, root, timeout_seconds > 0 ? watch.started + timeout_seconds : INFINITY);
    if (watcher->tick)
        watcher->tick(watcher->context, elapsed_ms(&watch));
    kill_the_rest(&watch);
    table_free(&watch.tasks);
    if (ended && observation->status == 0 && watch.fatal_signal)
        return fail_measurement(error, "a process started by %s was killed by signal %d (%s)",
                                launch.argv[0], watch.fatal_signal, strsignal(watch.fatal_signal));
    return ended || fail_measurement(error, "%s timed out after %g s and was killed",
                                     launch.argv[0], timeout_seconds);
}
