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
    if (!gauge_check_kernel(error))
        return false;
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

static void follow(struct tracking *tracking, void *state, double seconds)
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
        if (!tree_find(&tracking->tree, tracking->root)) {
            tracking->seen->ended_early = true;
            tracking->seen->wall_seconds = now;
            return;
        }
        tree_sample(&tracking->tree);
        tracking_need(tracking, is_over ? READING_FINAL : READING_FOR_TIMELINE);
        poller.settle(state);
        double cost = tree_seconds(&tracking->tree) - now;
        next_reading = now + MAX(READING_SECONDS, cost * IDLE_PER_READING);
    }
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
    bool is_watched = check(pid, error);
    if (is_watched) {
        void *state = poller.start(&tracking);
        follow(&tracking, state, seconds);
        poller.free(state);
    }
    tracking_free(&tracking);
    return is_watched;
}
