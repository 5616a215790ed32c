#include "bench/verify.h"

#include "base/clock.h"
#include "base/output.h"
#include "base/text.h"
#include "bench/library_heap.h"
#include "workloads/recorder.h"

#include <errno.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    FAILURES_SHRUNK = 8,
    SHORT_ENOUGH = 4,
    CPU_MICROSECONDS = 500000, /* for the longest history; a thousand times what it takes */
    WALL_SECONDS = 10
};

#define SHRINKING_SECONDS 2.0

struct verifier {
    const struct strategy *strategy;
    struct verdict *shared; /* with the child */
    struct error *error;
    bool is_broken;
};

static _Noreturn void check_in_child(const struct verifier *verifier, const struct history *history)
{
    static const int fatal[] = {SIGSEGV, SIGBUS,  SIGABRT, SIGILL, SIGFPE,
                                SIGINT,  SIGTERM, SIGHUP,  SIGQUIT};
    for (size_t i = 0; i < LENGTH(fatal); i++)
        signal(fatal[i], SIG_DFL);
    setrlimit(RLIMIT_CORE, &(struct rlimit){0});
    close(STDERR_FILENO); /* or each step of shrinking would have glibc's complaint */
    long limit = CPU_MICROSECONDS / 20 + CPU_MICROSECONDS * (long)history->count / HISTORY_EVENTS;
    setitimer(ITIMER_VIRTUAL, &(struct itimerval){.it_value.tv_usec = limit}, NULL);
    alarm(WALL_SECONDS);
    library_heap_count();
    *verifier->shared = naive_check(history, verifier->strategy, 0);
    raise(SIGKILL); /* runs no exit handler of the parent's, and cannot be taken for a plug-in's
                       exit */
    __builtin_unreachable();
}

static bool fails(struct verifier *verifier, const struct history *history, struct verdict *verdict)
{
    int status;
    *verifier->shared = (struct verdict){.fault = "it ended the process"};
    fflush(NULL);
    pid_t child = fork();
    if (child == 0)
        check_in_child(verifier, history);
    if (child < 0 || waitpid(child, &status, 0) != child) {
        verifier->is_broken = true;
        return fail_measurement(verifier->error, "cannot start a process to verify in: %s",
                                strerror(errno));
    }
    *verdict = *verifier->shared;
    int number = WIFSIGNALED(status) ? WTERMSIG(status) : SIGKILL;
    if (number == SIGVTALRM || number == SIGALRM)
        text_format(verdict->fault, sizeof verdict->fault, "it does not return");
    else if (number != SIGKILL)
        text_format(verdict->fault, sizeof verdict->fault, "it crashes: %s", strsignal(number));
    return *verdict->fault;
}

/* Returns whether the fault survives without `length` events from `first` on; they then stay out.
 */
static bool try_without(struct verifier *verifier, struct counterexample *found, size_t first,
                        size_t length)
{
    static struct counterexample shorter;
    struct history *history = &shorter.history;
    *history = found->history;
    history->count -= length;
    memmove(history->events + first, history->events + first + length,
            (history->count - first) * sizeof *history->events);
    if (!fails(verifier, history, &shorter.verdict))
        return false;
    *found = shorter;
    return true;
}

static void shrink(struct verifier *verifier, struct counterexample *found)
{
    for (size_t length = found->history.count / 2; length;) {
        size_t before = found->history.count;
        for (size_t end = before; end >= length;)
            end = try_without(verifier, found, end - length, length)
                      ? MIN(end - length, found->history.count)
                      : end - length;
        if (length > 1 || found->history.count == before)
            length /= 2;
    }
}

bool verify_strategy(const struct strategy *strategy, uint64_t first_seed, uint64_t histories,
                     struct counterexample *found, struct error *error)
{
    static struct counterexample candidate;
    struct verifier verifier = {strategy,
                                mmap(NULL, sizeof(struct verdict), PROT_READ | PROT_WRITE,
                                     MAP_SHARED | MAP_ANONYMOUS, -1, 0),
                                error, false};
    if (verifier.shared == MAP_FAILED)
        return fail_measurement(error, "out of memory");
    signal(SIGCHLD, SIG_DFL);
    found->verdict = (struct verdict){0};
    double spent = 0;
    /* Shrinking finds a local minimum, so it is tried from several failures. */
    for (uint64_t i = 0, failures = 0; i < histories && failures < FAILURES_SHRUNK &&
                                       spent < SHRINKING_SECONDS && !verifier.is_broken;
         i++) {
        history_make(&candidate.history, first_seed + i);
        double started = clock_seconds();
        if (!fails(&verifier, &candidate.history, &candidate.verdict)) {
            found->verdict.located_samples += candidate.verdict.located_samples;
            continue;
        }
        shrink(&verifier, &candidate);
        if (!failures++ || candidate.history.count < found->history.count)
            *found = candidate;
        spent += clock_seconds() - started;
        if (found->history.count <= SHORT_ENOUGH)
            break;
    }
    munmap(verifier.shared, sizeof(struct verdict));
    return !verifier.is_broken;
}

bool verify_before_measuring(const struct strategy *strategy, struct error *error)
{
    static struct counterexample found;
    const char *plugin = strategy->plugin;
    return verify_strategy(strategy, 0,
                           plugin ? VERIFY_DEFAULT_HISTORIES : VERIFY_DEFAULT_HISTORIES / 5, &found,
                           error) &&
           (!*found.verdict.fault ||
            fail_measurement(error, "%s%s%s is wrong: %s; 'mapbench verify' shows the history",
                             strategy->name, plugin ? ", of the plug-in " : "",
                             plugin ? plugin : "", found.verdict.fault));
}

static void record_event(struct recorder *recorder, const struct event *event)
{
    struct task_id task = {event->pid, event->tid};
    if (event->kind == EVENT_FORK)
        record_fork(recorder, (struct task_id){event->fork.parent_pid, event->fork.parent_tid},
                    task, event->fork.flagged);
    else if (event->kind == EVENT_MMAP)
        record_mmap(recorder, task, event->mode, &event->mmap);
    else if (event->kind == EVENT_COMM)
        record_comm(recorder, task, event->comm.name, event->comm.exec);
    else if (event->kind == EVENT_EXIT)
        record_exit(recorder, task);
    else
        record_sample(recorder, task, event->mode, event->sample.ip, NULL, 0);
}

bool verify_save(const struct history *history, const char *path, struct error *error)
{
    struct output output;
    if (!output_open(&output, path, error))
        return false;
    struct recorder *recorder = heap_new(HEAP_ANALYSIS, struct recorder);
    recorder_open(recorder, output.file, false, false);
    recorder_start_clock(recorder);
    for (size_t i = 0; i < history->count; i++)
        record_event(recorder, &history->events[i]);
    recorder_close(recorder);
    heap_free(HEAP_ANALYSIS, recorder, sizeof *recorder);
    return output_commit(&output, error);
}
