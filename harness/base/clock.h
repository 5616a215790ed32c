#pragma once

#include <time.h>

static inline double seconds_on(clockid_t clock)
{
    struct timespec now = {0};
    clock_gettime(clock, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

/* Monotonic, but for the time that mapbench spent suspended. */
double clock_seconds(void);

/* Makes it read that again. For signal handlers too. */
void clock_set_back(double seconds);
