#include "measure/costs.h"

#include "analysis/attribution.h"
#include "base/clock.h"

enum {
    EMPTY_CALLS = 10000
};

static struct costs totals;
static double entered;

static void start_timing(const struct observer *observer)
{
    (void)observer;
    entered = clock_seconds();
}

static void stop_timing(const struct observer *observer, enum operation operation)
{
    (void)observer;
    totals.seconds[operation] += clock_seconds() - entered;
    totals.calls[operation]++;
}

static double clock_overhead(const struct observer *timer)
{
    totals = (struct costs){0};
    for (int i = 0; i < EMPTY_CALLS; i++) {
        timer->before(timer);
        timer->after(timer, OPERATION_OTHER);
    }
    return totals.seconds[OPERATION_OTHER] / EMPTY_CALLS;
}

bool costs_measure(const char *trace, const struct strategy *strategy, struct costs *costs,
                   struct error *error)
{
    static const struct observer timer = {start_timing, stop_timing};
    struct observed_storage observed;
    struct strategy timed = *strategy;
    observed_init(&observed, strategy->storage, &timer);
    timed.storage = &observed.storage;
    double overhead = clock_overhead(&timer);
    struct replay *replay = replay_open(trace, &timed, REPLAY_RECORDS, error);
    for (const struct batch *batch; replay && (batch = replay_next(replay, error));)
        if (batch->count)
            attribution_mix_sample(0, replay, batch, batch->samples); /* looks up its frames */
    replay_close(replay);
    *costs = totals;
    for (enum operation operation = 0; operation < OPERATIONS; operation++)
        if (totals.calls[operation])
            costs->seconds[operation] =
                MAX(totals.seconds[operation] / (double)totals.calls[operation] - overhead, 0);
    return !error->kind;
}
