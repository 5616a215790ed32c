#include "watch/attach.h"

#include "base/clock.h"
#include "base/notice.h"
#include "process/image.h"

#include <unistd.h>

#define READING_SECONDS 0.02

enum {
    TICK_MICROSECONDS = 500, /* an observer may have buffers to empty */
    IDLE_TICK_MICROSECONDS = 10000,
    IDLE_PER_READING = 20
};

static bool check(pid_t pid, struct error *error)
{
    struct resident resident;
    struct image image;
    if (image_read(pid, &image) == IMAGE_NONE || !proc_resident(image.live_thread, &resident))
        return fail_input(error, "there is no process %d with memory of its own", (int)pid);
    if (resident.process != pid)
        return fail_input(error, "%d is a thread; its process is %d", (int)pid,
                          (int)resident.process);
    return proc_walk(image.live_thread, &(struct walked){0}) ||
           fail_input(error,
                      "the memory of process %d may not be read; run as its user, or as root",
                      (int)pid);
}

static bool follow(struct tracking *tracking, void *state, double seconds, struct error *error)
{
    double next_reading = 0;
    for (bool is_over = false; !is_over;
         usleep(observers_have_ticks(tracking->observers) ? TICK_MICROSECONDS
                                                          : IDLE_TICK_MICROSECONDS)) {
        double now = tree_seconds(&tracking->tree);
        is_over = now >= seconds;
        tracking_tick(tracking);
        if (now < next_reading && !is_over)
            continue;
        still_busy();
        poller.tick(state);
        if (!tree_find(&tracking->tree, tracking->root))
            return fail_measurement(error, "process %d ended after %.1f of the %g s",
                                    (int)tracking->root, now, seconds);
        tree_sample(&tracking->tree);
        tracking_need(tracking, is_over ? READING_FINAL : READING_FOR_TIMELINE);
        poller.settle(state);
        double cost = tree_seconds(&tracking->tree) - now;
        next_reading = now + MAX(READING_SECONDS, cost * IDLE_PER_READING);
    }
    return true;
}

bool attach_and_watch(pid_t pid, double seconds, const struct observers *observers,
                      struct watched *watched, struct error *error)
{
    struct tracking tracking;
    tracking_init(&tracking, observers, watched, true);
    watched->is_attached = true;
    watched->wall_seconds = seconds;
    tracking.root = pid;
    tracking.tree.started = clock_seconds();
    bool lasted = check(pid, error);
    if (lasted) {
        void *state = poller.start(&tracking);
        lasted = follow(&tracking, state, seconds, error);
        poller.free(state);
    }
    tracking_free(&tracking);
    return lasted;
}
