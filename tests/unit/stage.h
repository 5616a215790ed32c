/*
 * A real process under a watcher that the test works by hand, one event at a time. The process is a
 * fork of the test, so it runs any of its functions, and has its variables at the same addresses.
 */
#pragma once

#include "simulated_time.h"

#include "watch/watcher.h"

#include <fcntl.h>
#include <pthread.h>
#include <sys/uio.h>

#define EXEC_STOP (PTRACE_EVENT_EXEC << 16 | W_STOPCODE(SIGTRAP))
#define staged_test(test) cmocka_unit_test_teardown(test, clear_stage)

static struct observers observers;
static struct tracking tracking;
static struct watched seen;
static pid_t root;
static struct {
    const struct watcher *watcher;
    void *state;
    int cues[2], root_status;
    char told[512];
} stage;

static inline void await_cue(void)
{
    if (read(stage.cues[0], &(char){0}, 1) != 1)
        _exit(1);
}

static inline _Noreturn void rest(void)
{
    for (;;)
        pause();
}

static inline void *rest_in_thread(void *unused)
{
    (void)unused;
    rest();
}

static inline pthread_t start_thread(void *(*function)(void *))
{
    pthread_t thread;
    pthread_create(&thread, NULL, function, NULL);
    return thread;
}

/* The rest is for the test's side. */

static inline void note(const char *what)
{
    text_append(stage.told, sizeof stage.told, "%s%s", *stage.told ? " " : "", what);
}

/* Since the last time. */
#define assert_told(wanted) (assert_string_equal(stage.told, wanted), *stage.told = '\0')

#define NOTING(what)                                                                        \
    static inline void note_##what(void *context, struct tree *tree, struct member *member) \
    {                                                                                       \
        (void)context, (void)tree, (void)member;                                            \
        note(#what);                                                                        \
    }
NOTING(began)
NOTING(releasing)
NOTING(ending)
NOTING(ended)
NOTING(forked)

static inline void note_started(void *context, struct gauge *gauge)
{
    (void)context, (void)gauge;
    note("started");
}

static inline void note_read(void *context, const struct footprint *footprint, bool is_final)
{
    (void)context, (void)footprint;
    note(is_final ? "read-last" : "read");
}

static inline void hand_over(pid_t tid, int status, uint64_t peak_bytes)
{
    struct rusage usage = {.ru_maxrss = (long)(peak_bytes / KIB)};
    if (WIFSTOPPED(status))
        stage.watcher->note_stop(stage.state, tid, status, &usage);
    else
        stage.watcher->note_end(stage.state, tid, &usage);
    if (tid == root)
        stage.root_status = status;
}

/* The task's next change of state, of which the watcher does not hear. */
static inline int intercept(pid_t tid)
{
    int status;
    assert_int_equal(waitpid(tid, &status, WUNTRACED | __WALL), tid);
    return status;
}

static inline void take(pid_t tid)
{
    hand_over(tid, intercept(tid), 0);
}

static inline bool take_any(void)
{
    int status;
    await_rest();
    pid_t tid = waitpid(-1, &status, WNOHANG | WUNTRACED | __WALL);
    if (tid > 0)
        hand_over(tid, status, 0);
    return tid > 0;
}

static inline void settle(void)
{
    stage.watcher->settle(stage.state);
}

/* Until nothing more happens. */
static inline void run(void)
{
    do
        settle();
    while (take_any());
}

static inline void cue(void)
{
    assert_int_equal(write(stage.cues[1], "", 1), 1);
}

static inline void cue_and_run(void)
{
    cue();
    run();
}

static inline void tick_after(double seconds)
{
    simulated.seconds += seconds;
    stage.watcher->tick(stage.state);
}

static inline struct member *member(pid_t pid)
{
    struct member *found = tree_find(&tracking.tree, pid);
    assert_non_null(found);
    return found;
}

/* Makes a variable of ours what it is in the root. */
static inline void fetch(void *variable, size_t size)
{
    struct iovec both = {variable, size};
    assert_int_equal(process_vm_readv(root, &both, 1, &both, 1, 0), size);
}

static inline int clear_stage(void **state)
{
    (void)state;
    if (!stage.watcher)
        return 0;
    stage.watcher->kill_all(stage.state);
    kill(-root, SIGKILL);
    for (pid_t tid; (tid = waitpid(-1, NULL, __WALL)) > 0;)
        ptrace(PTRACE_CONT, tid, 0, 0);
    stage.watcher->free(stage.state);
    tracking_free(&tracking);
    watched_free(&seen);
    close(stage.cues[0]), close(stage.cues[1]);
    memset(&stage, 0, sizeof stage);
    return 0;
}

/* The root plays its part at the first cue. A tracer is told that it has just exec'd. */
static inline void set_stage(const struct watcher *watcher, void (*part)(void),
                             struct observer observer)
{
    struct launch launch = {0};
    clear_stage(NULL);
    simulate_time();
    observers = (struct observers){1, {observer}};
    tracking_init(&tracking, &observers, &seen, true);
    watcher->prepare(&tracking, &launch);
    assert_int_equal(pipe2(stage.cues, O_CLOEXEC), 0);
    tracking.root = root = fork();
    if (!root) {
        setpgid(0, 0);
        sigprocmask(SIG_SETMASK, &(sigset_t){0}, NULL);
        for (int number = 1; number < SIGSYS; number++)
            signal(number, SIG_DFL);
        if (launch.ptrace_options && !traps_install(launch.traps_paging))
            _exit(1);
        await_cue();
        part();
        rest();
    }
    await_rest();
    stage.watcher = watcher;
    stage.state = watcher->start(&tracking);
    if (!launch.ptrace_options)
        return;
    long options = launch.ptrace_options | PTRACE_O_EXITKILL;
    assert_int_equal(ptrace(PTRACE_SEIZE, root, 0, options), 0);
    seen.had_traps = true;
    ptrace(PTRACE_INTERRUPT, root, 0, 0);
    intercept(root);
    hand_over(root, EXEC_STOP, GIB);
    await_rest();
}
