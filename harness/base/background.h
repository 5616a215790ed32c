/* A second thread that runs one function at a time. Measured replays have none, as heap counts are
 * per thread. */
#pragma once

#include "base/heap.h"

#include <pthread.h>
#include <semaphore.h>

/* All zero is idle. It must not move once used. */
struct background {
    pthread_t thread;
    sem_t given, done;
    void (*function)(void *context); /* NULL ends the thread */
    void *context;
    bool exists, is_busy;
    struct heap_counts counts; /* the thread's, at its end */
};

/* Waits for any earlier function first. If there is no thread to be had, it just calls this one. */
void background_start(struct background *background, void (*function)(void *), void *context);

void background_wait(struct background *background);

/* Waits, and ends the thread. */
void background_free(struct background *background);
