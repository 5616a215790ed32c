#include "watch/attach.h"

#include "base/clock.h"
#include "base/notice.h"
#include "watch/polling.h"

#include <unistd.h>

#define READING_SECONDS 0.02

enum {
    TICK_MICROSECONDS = 500, /* an observer may have buffers to empty */
    IDLE_PER_READING = 20
};

static void look(struct tracer *tracer, bool is_final)
{
    /* An orphan is no longer below the root. */
    struct pids tops = {0};
    *array_push(HEAP_ANALYSIS, &tops.list) = tracer->root;
    tree_for_each(member, &tracer->tree) {
        struct resident now;
        if (member->pid != tracer->root && proc_resident(member->pid, &now) &&
            !tree_find(&tracer->tree, now.parent))
            *array_push(HEAP_ANALYSIS, &tops.list) = member->pid;
    }
    poll_tree(tracer, &tops, getpid());
    array_free(HEAP_ANALYSIS, &tops.list);
    tree_sample(&tracer->tree);
    tracer->wants_reading = true;
    tracer->wants_final = is_final;
}

static bool check(pid_t pid, struct error *error)
{
    struct resident resident;
    if (!proc_resident(pid, &resident))
        return fail_input(error, "there is no process %d with memory of its own", (int)pid);
    if (resident.process != pid)
        return fail_input(error, "%d is a thread; its process is %d", (int)pid,
                          (int)resident.process);
    return proc_walk(pid, &(struct walked){0}) ||
           fail_input(error,
                      "the memory of process %d may not be read; run as its user, or as root",
                      (int)pid);
}

static bool follow(struct tracer *tracer, double seconds, struct error *error)
{
    double next_reading = 0;
    for (bool is_over = false; !is_over;
         usleep(observers_have_ticks(tracer->observers) ? TICK_MICROSECONDS : 10000)) {
        double now = clock_seconds() - tracer->tree.started;
        is_over = now >= seconds;
        TELL(tracer->observers, tick, &tracer->tree);
        if (now < next_reading && !is_over)
            continue;
        still_busy();
        look(tracer, is_over);
        tracer_settle(tracer);
        if (!proc_resident(tracer->root, &(struct resident){0}))
            return fail_measurement(error, "process %d ended after %.1f of the %g s",
                                    (int)tracer->root, now, seconds);
        double cost = clock_seconds() - tracer->tree.started - now;
        next_reading = now + MAX(READING_SECONDS, cost * IDLE_PER_READING);
    }
    return true;
}

bool attach_and_watch(pid_t pid, double seconds, const struct observers *observers,
                      struct watched *watched, struct error *error)
{
    *watched = (struct watched){.is_attached = true, .wall_seconds = seconds};
    if (!check(pid, error))
        return false;
    struct tracer tracer;
    tracer_init(&tracer, observers, &watched->usage, true);
    tracer.root = pid;
    tracer.tree.started = clock_seconds();
    look(&tracer, false);
    TELL(observers, started, &tracer.meter);
    bool lasted = follow(&tracer, seconds, error);
    tracer_free(&tracer);
    return lasted;
}
