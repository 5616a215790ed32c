/*
 * Runs one function on a second thread. Measured replays never do: heap counts are per thread.
 */
#pragma once

#include "base/util.h"

#include <pthread.h>

/* All zero is idle. */
struct background {
    pthread_t thread;
    bool is_running;
};

/* Waits for any earlier function first. If there is no thread to be had, it just calls this one. */
void background_start(struct background *background, void *(*function)(void *), void *context);
void background_wait(struct background *background);
