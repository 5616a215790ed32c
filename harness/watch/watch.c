#include "watch/watch.h"

#include "base/clock.h"
#include "base/notice.h"
#include "watch/polling.h"

#include <math.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

#define TICK_SECONDS 0.002
#define READING_SECONDS 0.005 /* between those that only the timeline needs */
#define STOP_SECONDS 10.0
#define LEFTOVER_IDLE_SECONDS 2.0 /* then what outlives the command is a daemon */
#define LEFTOVER_SECONDS 60.0

/* With many processes, look less often rather than load them. */
enum {
    IDLE_PER_SAMPLING = 20,
    IDLE_PER_READING = 40
};

enum phase {
    PHASE_RUNNING,
    PHASE_LEFTOVERS, /* the command has ended by itself, but some of its processes have not */
    PHASE_STOPPING,  /* they have all been sent a signal */
};

struct watch {
    const struct launch *launch;
    const struct watch_plan *plan;
    struct watched *seen;
    struct tracer tracer;
    struct serving serving;
    struct child root;
    uint64_t oom_kills; /* before the command */
    enum phase phase;
    double deadline, next_tick, next_reading;
    double root_ended_at; /* 0 until it has */
    bool has_failed;      /* and is only being stopped in good order */
    struct error *error;
};

/* Without ptrace. Orphans come to us, so the search starts from our own children. */
static void poll_for_members(struct watch *watch)
{
    struct pids found = {0};
    proc_children(getpid(), &found);
    poll_tree(&watch->tracer, &found, watch->serving.load.pid);
    array_free(HEAP_ANALYSIS, &found.list);
}

static double seconds_of(struct timeval time)
{
    return (double)time.tv_sec + (double)time.tv_usec / 1e6;
}

static void note_end_of_root(struct watch *watch, int status, const struct rusage *usage)
{
    struct watched *seen = watch->seen;
    int stop_signal = watch->plan->serving.stop_signal;
    watch->root_ended_at = clock_seconds();
    seen->usage.user_seconds = seconds_of(usage->ru_utime);
    /* The sum at the exits lacks their teardown; rusage lacks children that nobody waited for. */
    seen->usage.cpu_seconds =
        MAX(seen->usage.cpu_seconds, seconds_of(usage->ru_utime) + seconds_of(usage->ru_stime));
    if (watch->phase == PHASE_STOPPING) {
        bool obeyed = WIFSIGNALED(status) ? WTERMSIG(status) == stop_signal
                                          : WEXITSTATUS(status) == 128 + stop_signal;
        seen->status = obeyed ? 0 : status;
        return;
    }
    watch->phase = PHASE_LEFTOVERS;
    watch->deadline = MIN(watch->deadline, watch->root_ended_at + LEFTOVER_SECONDS);
    watch->serving.activity.busy_at = watch->root_ended_at;
    seen->wall_seconds = watch->root_ended_at - watch->root.started;
    seen->status = status;
    if (!status && serving_is_planned(&watch->plan->serving) && !watch->has_failed)
        watch->has_failed = !fail_measurement(
            watch->error, "%s ended before it was told to stop; keep it in the foreground",
            watch->launch->argv[0]);
}

/* A shell hides the fate of all but the last command of a pipeline. */
static void note_death(struct watch *watch, int signal_number)
{
    static const int crashes[] = {SIGSEGV, SIGBUS, SIGABRT, SIGILL, SIGFPE, SIGSYS};
    for (size_t i = 0; i < LENGTH(crashes); i++)
        if (signal_number == crashes[i])
            watch->seen->fatal_signal = signal_number;
    /* Programs kill their own helpers too, so this is a failure only if the kernel did it. */
    watch->seen->had_killed_child |= signal_number == SIGKILL && watch->phase != PHASE_STOPPING;
    if (signal_number == SIGKILL && proc_oom_kills() > watch->oom_kills)
        watch->seen->fatal_signal = signal_number;
}

/* False if there is no point in going on. */
static bool handle(struct watch *watch, pid_t tid, int status, const struct rusage *usage)
{
    int number = WSTOPSIG(status);
    if (tid == watch->serving.load.pid) {
        watch->has_failed |= !serving_note_end_of_load(&watch->serving, status, watch->error);
    } else if (!WIFSTOPPED(status)) {
        tracer_handle_end(&watch->tracer, tid, usage);
        if (tid == watch->root.pid)
            note_end_of_root(watch, status, usage);
        else if (WIFSIGNALED(status))
            note_death(watch, WTERMSIG(status));
    } else if (!(status >> 16) && (number == SIGTTIN || number == SIGTTOU) &&
               getsid(tid) == getsid(0)) {
        return launch_check(watch->launch->argv[0], status, -1, watch->error);
    } else {
        tracer_handle_stop(&watch->tracer, tid, status, usage);
    }
    return true;
}

static void tick(struct watch *watch)
{
    struct tracer *tracer = &watch->tracer;
    launch_trim_errors(watch->launch->errors);
    launch_trim_errors(watch->serving.load_errors);
    double before = seconds_on(CLOCK_THREAD_CPUTIME_ID);
    if (!watch->root.is_traced)
        poll_for_members(watch);
    tree_sample(&tracer->tree);
    TELL(tracer->observers, tick, &tracer->tree);
    tracer_forget_sleepers(tracer);
    still_busy();
    double now = clock_seconds(), cost = seconds_on(CLOCK_THREAD_CPUTIME_ID) - before;
    watch->next_tick = now + MAX(TICK_SECONDS, cost * IDLE_PER_SAMPLING);
    if (tracer->has_meter && !watch->plan->skips_timeline &&
        now >= watch->next_reading + tracer->reading_seconds * IDLE_PER_READING) {
        tracer->wants_reading = true;
        watch->next_reading = now + READING_SECONDS;
    }
}

/* Even a command that is given up on gets its chance to clean up. */
static void stop(struct watch *watch, bool signals_each)
{
    int number = watch->plan->serving.stop_signal ? watch->plan->serving.stop_signal : SIGTERM;
    serving_finish(&watch->serving);
    if (!signals_each)
        kill(-watch->root.pid, number);
    tree_for_each(member, &watch->tracer.tree) {
        if (signals_each)
            kill(member->pid, number);
    }
    watch->phase = PHASE_STOPPING;
    watch->tracer.tree.was_told_to_stop = true;
    watch->deadline = clock_seconds() + (signals_each ? LEFTOVER_IDLE_SECONDS : STOP_SECONDS);
}

static void serve(struct watch *watch)
{
    struct tracer *tracer = &watch->tracer;
    if (!watch->has_failed && !watch->serving.is_due_to_stop)
        watch->has_failed = !serving_step(&watch->serving, &tracer->tree, watch->error);
    if (!watch->has_failed && !watch->serving.is_due_to_stop)
        return;
    if (!watch->seen->wall_seconds)
        watch->seen->wall_seconds = clock_seconds() - watch->root.started;
    if (!tracer->tree.is_past_final)
        tracer->wants_reading = tracer->wants_final = true;
    tracer_settle(tracer);
    if (tracer->tree.is_past_final)
        stop(watch, false);
}

/* False once there is nothing more to wait for. */
static bool advance(struct watch *watch)
{
    const char *name = watch->launch->argv[0];
    bool is_late = clock_seconds() >= watch->deadline;
    if (watch->phase == PHASE_RUNNING && is_late) {
        watch->has_failed =
            !fail_measurement(watch->error, "%s timed out after %g s and was killed", name,
                              watch->plan->timeout_seconds);
        stop(watch, true);
    } else if (watch->phase == PHASE_RUNNING) {
        serve(watch);
    } else if (watch->phase == PHASE_LEFTOVERS &&
               (is_late || watch->has_failed ||
                activity_idle_seconds(&watch->serving.activity, &watch->tracer.tree) >=
                    LEFTOVER_IDLE_SECONDS)) {
        watch->seen->killed_leftovers = watch->tracer.tree.members.count;
        stop(watch, true);
    } else if (is_late && !watch->root_ended_at && !watch->has_failed) {
        watch->has_failed = !fail_measurement(
            watch->error, "%s did not stop within %g s of its signal; try another --stop-signal",
            name, STOP_SECONDS);
    }
    return clock_seconds() < watch->deadline;
}

static bool follow(struct watch *watch)
{
    while (!watch->root_ended_at || watch->tracer.tree.members.count) {
        int status;
        struct rusage usage;
        pid_t tid = launch_wait(MIN(watch->next_tick, watch->deadline), &status, &usage);
        if (tid < 0 || (tid && !handle(watch, tid, status, &usage)))
            return tid < 0 && watch->root_ended_at && !watch->has_failed;
        if (!tid) {
            tick(watch);
            if (!advance(watch))
                break;
        }
        tracer_settle(&watch->tracer);
    }
    return !watch->has_failed;
}

static void adopt_root(struct watch *watch, double timeout_seconds)
{
    struct tracer *tracer = &watch->tracer;
    tracer->root = watch->root.pid;
    tracer->tree.started = watch->root.started;
    watch->next_tick = watch->root.started + TICK_SECONDS;
    watch->deadline = timeout_seconds > 0 ? watch->root.started + timeout_seconds : INFINITY;
    watch->seen->was_traced = watch->root.is_traced;
    watch->seen->had_traps = watch->root.has_traps;
    const int own[] = {watch->launch->input, watch->launch->output, watch->launch->errors,
                       watch->plan->own_fd ? watch->plan->own_fd : -1};
    for (size_t i = 0; i < LENGTH(own); i++)
        ram_files_exclude(&tracer->meter.files, own[i]);
    if (watch->root.is_traced)
        return;
    struct resident resident;
    proc_resident(getpid(), &resident);
    tracer->launcher_bytes = resident.anonymous_bytes + MIB;
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    tick(watch);
}

bool watch_command(struct launch launch, const struct watch_plan *plan,
                   const struct observers *observers, struct watched *watched, struct error *error)
{
    *watched = (struct watched){0};
    struct watch watch = {&launch,
                          plan,
                          watched,
                          .serving = {&plan->serving, launch.folder, .load_errors = -1},
                          .oom_kills = proc_oom_kills(),
                          .error = error};
    launch.ptrace_options =
        PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK | PTRACE_O_TRACECLONE | PTRACE_O_TRACEEXEC |
        PTRACE_O_TRACEEXIT | PTRACE_O_TRACESYSGOOD |
        (observers_follow_releases(observers) || plan->reads_footprint ? PTRACE_O_TRACESECCOMP : 0);
    launch.traps_paging = observers_follow_calls(observers);
    launch.may_go_untraced = !observers_follow_calls(observers);
    launch.stop_signal = serving_is_planned(&plan->serving) ? plan->serving.stop_signal : 0;
    tracer_init(&watch.tracer, observers, &watched->usage, plan->reads_footprint);
    bool ended = launch_start(&launch, &watch.root, error);
    if (ended) {
        adopt_root(&watch, plan->timeout_seconds);
        ended = follow(&watch);
        /* One that is seldom idle may seem ready only at the very end. */
        watched->ready_seconds = plan->serving.load
                                     ? watch.serving.ready_seconds
                                     : MIN(watch.serving.ready_seconds, watched->wall_seconds / 2);
        serving_finish(&watch.serving);
        tracer_kill_all(&watch.tracer);
        launch_finish(watch.root.pid);
    }
    tracer_free(&watch.tracer);
    return ended;
}
