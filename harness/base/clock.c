#include "base/clock.h"

static _Atomic double skipped_seconds;

double clock_seconds(void)
{
    /* A signal handler may skip some between the two reads. */
    for (;;) {
        double skipped = skipped_seconds, now = seconds_on(CLOCK_MONOTONIC);
        if (skipped == skipped_seconds)
            return now - skipped;
    }
}

void clock_set_back(double seconds)
{
    skipped_seconds = seconds_on(CLOCK_MONOTONIC) - seconds;
}
