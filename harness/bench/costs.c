#include "bench/costs.h"

#include "base/clock.h"
#include "replay/replay.h"

static struct costs totals;
static double entered, clock_cost;

static void start_timing(const struct storage_observer *observer)
{
    (void)observer;
    /* Reading the clock costs more than many a call, and its cost drifts, so it is taken each time.
     */
    double before = clock_seconds();
    entered = clock_seconds();
    clock_cost = entered - before;
}

static void stop_timing(const struct storage_observer *observer, enum operation operation)
{
    (void)observer;
    totals.seconds[operation] += clock_seconds() - entered - clock_cost;
    totals.calls[operation]++;
}

bool costs_measure(const char *trace, const struct strategy *strategy, struct costs *costs,
                   struct error *error)
{
    static const struct storage_observer timer = {start_timing, stop_timing};
    struct observed_storage observed;
    struct strategy timed = *strategy;
    observed_init(&observed, strategy->storage, &timer);
    timed.storage = &observed.storage;
    totals = (struct costs){0};
    struct replay *replay = replay_open(trace, &timed, REPLAY_RECORDS, error);
    if (replay)
        replay_locate_stacks(replay, NULL);
    while (replay && replay_next(replay, error))
        ;
    replay_close(replay);
    *costs = totals;
    for (enum operation operation = 0; operation < OPERATIONS; operation++)
        if (totals.calls[operation])
            costs->seconds[operation] =
                MAX(totals.seconds[operation] / (double)totals.calls[operation], 0);
    return !error->kind;
}
