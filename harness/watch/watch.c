#include "watch/watch.h"

#include "base/clock.h"
#include "base/notice.h"

#include <math.h>
#include <signal.h>
#include <sys/wait.h>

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

const struct registry watchers = REGISTRY("watcher", &tracer, &poller);

enum phase {
    PHASE_RUNNING,
    PHASE_LEFTOVERS, /* the command has ended by itself, but some of its processes have not */
    PHASE_STOPPING,  /* they have all been sent a signal */
};

struct watch {
    const struct launch *launch;
    const struct watch_plan *plan;
    struct watched *seen;
    struct tracking tracking;
    const struct watcher *watcher;
    void *state; /* its own */
    struct serving serving;
    struct child root;
    uint64_t oom_kills; /* before the command */
    enum phase phase;
    double deadline, next_tick, next_reading;
    double ticks_cpu_seconds; /* of ours, for which no task waits */
    double root_ended_at;     /* 0 until it has */
    bool has_failed;          /* and is only being stopped in good order */
    struct error *error;
};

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

static void handle(struct watch *watch, pid_t tid, int status, const struct rusage *usage)
{
    if (tid == watch->serving.load.pid) {
        if (!WIFSTOPPED(status) || WSTOPSIG(status) != SIGSTOP)
            watch->has_failed |= !serving_note_end_of_load(&watch->serving, status, watch->error);
    } else if (WIFSTOPPED(status)) {
        watch->watcher->note_stop(watch->state, tid, status, usage);
    } else {
        watch->watcher->note_end(watch->state, tid, usage);
        if (tid == watch->root.pid)
            note_end_of_root(watch, status, usage);
        else if (WIFSIGNALED(status))
            note_death(watch, WTERMSIG(status));
    }
}

static void tick(struct watch *watch)
{
    struct tracking *tracking = &watch->tracking;
    launch_trim_errors(watch->launch->errors);
    launch_trim_errors(watch->serving.load_errors);
    double before = seconds_on(CLOCK_THREAD_CPUTIME_ID);
    watch->watcher->tick(watch->state);
    tree_sample(&tracking->tree);
    tracking_tick(tracking);
    still_busy();
    double now = clock_seconds(), cost = seconds_on(CLOCK_THREAD_CPUTIME_ID) - before;
    watch->next_tick = now + MAX(TICK_SECONDS, cost * IDLE_PER_SAMPLING);
    if (tracking->reads_footprint &&
        now >= watch->next_reading + tracking->reading_seconds * IDLE_PER_READING) {
        tracking_need(tracking, READING_FOR_TIMELINE);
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
    tree_for_each(member, &watch->tracking.tree) {
        if (signals_each)
            kill(member->pid, number);
    }
    watch->phase = PHASE_STOPPING;
    watch->tracking.tree.was_told_to_stop = true;
    watch->deadline = clock_seconds() + (signals_each ? LEFTOVER_IDLE_SECONDS : STOP_SECONDS);
}

static void serve(struct watch *watch)
{
    struct tree *tree = &watch->tracking.tree;
    if (!watch->has_failed && !watch->serving.is_due_to_stop)
        watch->has_failed = !serving_step(&watch->serving, tree, watch->error);
    if (watch->serving.load.pid)
        tree->load_seconds = watch->serving.ready_seconds;
    if (!watch->has_failed && !watch->serving.is_due_to_stop)
        return;
    if (!watch->seen->wall_seconds)
        watch->seen->wall_seconds = clock_seconds() - watch->root.started;
    if (!tree->is_past_final)
        tracking_need(&watch->tracking, READING_FINAL);
    watch->watcher->settle(watch->state);
    if (tree->is_past_final)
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
                activity_idle_seconds(&watch->serving.activity, &watch->tracking.tree) >=
                    LEFTOVER_IDLE_SECONDS)) {
        watch->seen->killed_leftovers = watch->tracking.tree.members.count;
        stop(watch, true);
    } else if (is_late && !watch->root_ended_at && !watch->has_failed) {
        watch->has_failed = !fail_measurement(
            watch->error, "%s did not stop within %g s of its signal; try another --stop-signal",
            name, STOP_SECONDS);
    }
    return clock_seconds() < watch->deadline;
}

/* Ends a command that cannot go on as it would alone. */
static void check_for_obstacles(struct watch *watch)
{
    const struct watched *seen = watch->seen;
    if (watch->has_failed || !(seen->used_terminal || (seen->was_traced && *seen->tracer_obstacle)))
        return;
    watch->has_failed = true;
    if (seen->used_terminal)
        launch_check(watch->launch->argv[0], W_STOPCODE(SIGTTIN), -1, watch->error);
    else
        error_set(watch->error, ERROR_MEASUREMENT,
                  "%s, and so cannot be traced; give --watcher poll", seen->tracer_obstacle);
    stop(watch, true);
}

static bool follow(struct watch *watch)
{
    while (!watch->root_ended_at || watch->tracking.tree.members.count) {
        int status;
        struct rusage usage;
        pid_t tid = launch_wait(MIN(watch->next_tick, watch->deadline), &status, &usage);
        if (tid < 0)
            return watch->root_ended_at && !watch->has_failed;
        if (tid) {
            handle(watch, tid, status, &usage);
            watch->watcher->settle(watch->state);
            check_for_obstacles(watch);
            continue;
        }
        double before = seconds_on(CLOCK_THREAD_CPUTIME_ID);
        tick(watch);
        if (!advance(watch))
            break;
        watch->watcher->settle(watch->state);
        watch->ticks_cpu_seconds += seconds_on(CLOCK_THREAD_CPUTIME_ID) - before;
    }
    return !watch->has_failed;
}

static void adopt_root(struct watch *watch)
{
    const struct watch_plan *plan = watch->plan;
    struct tracking *tracking = &watch->tracking;
    double started = watch->root.started;
    tracking->root = watch->root.pid;
    tracking->tree.started = started;
    watch->next_tick = watch->root.is_traced ? started + TICK_SECONDS : started;
    watch->deadline = plan->timeout_seconds > 0 ? started + plan->timeout_seconds : INFINITY;
    watch->seen->had_traps = watch->root.has_traps;
    const int own[] = {watch->launch->input, watch->launch->output, watch->launch->errors,
                       plan->own_fd ? plan->own_fd : -1};
    for (size_t i = 0; i < LENGTH(own); i++)
        ram_files_exclude(&tracking->gauge.files, own[i]);
    if (watch->watcher == &tracer && !watch->root.is_traced) {
        text_format(watch->seen->tracer_obstacle, sizeof watch->seen->tracer_obstacle,
                    "ptrace is forbidden");
        watch->watcher = &poller;
        poller.prepare(tracking, NULL);
    }
    watch->state = watch->watcher->start(tracking);
}

bool watch_command(struct launch launch, const struct watch_plan *plan,
                   const struct observers *observers, struct watched *watched, struct error *error)
{
    struct watch watch = {&launch,
                          plan,
                          watched,
                          .watcher = plan->watcher ? plan->watcher : &tracer,
                          .serving = {&plan->serving, launch.folder, .load_errors = -1},
                          .oom_kills = proc_oom_kills(),
                          .error = error};
    tracking_init(&watch.tracking, observers, watched, plan->reads_footprint);
    watch.tracking.gauge.read_added = plan->read_added;
    if (plan->reads_footprint && !gauge_check_kernel(error)) {
        tracking_free(&watch.tracking);
        return false;
    }
    watch.watcher->prepare(&watch.tracking, &launch);
    launch.may_go_untraced = !plan->watcher;
    launch.is_guarded = true;
    launch.patience_seconds = plan->timeout_seconds;
    launch.stop_signal = serving_is_planned(&plan->serving) ? plan->serving.stop_signal : 0;
    bool ended = launch_start(&launch, &watch.root, error);
    if (ended) {
        adopt_root(&watch);
        double before = seconds_on(CLOCK_THREAD_CPUTIME_ID);
        ended = follow(&watch);
        if (watched->stops)
            watched->stopped_seconds =
                seconds_on(CLOCK_THREAD_CPUTIME_ID) - before - watch.ticks_cpu_seconds;
        /* One that is seldom idle may seem ready only at the very end. */
        watched->ready_seconds = plan->serving.load
                                     ? watch.serving.ready_seconds
                                     : MIN(watch.serving.ready_seconds, watched->wall_seconds / 2);
        serving_finish(&watch.serving);
        watch.watcher->kill_all(watch.state);
        launch_finish(watch.root.pid);
        watch.watcher->free(watch.state);
    }
    tracking_free(&watch.tracking);
    return ended;
}
