/*
 * How a language with a heap of its own gets rows of `objects`. Either its probe notes each object
 * in the shadow, with `is_object`, and they are treated as blocks are; or it is asked here.
 */
#pragma once

#include "heap/live_heap.h"
#include "holders/census.h"
#include "holders/residents.h"

struct stack_objects {
    uint32_t owner; /* the census takes over this reference */
    double bytes, count;
    double unjudged_bytes; /* more, of which nothing tells whether they live: they are `pages` */
};

/* What a runtime says of one process. */
struct object_heap {
    ARRAY(struct range) arenas; /* where its objects lie, by address */
    /* In this order, they get the arenas' pages that are in memory. `objects` are estimates, whose
     * error is shared out if too few pages are left. Neither may count what was never touched. */
    ARRAY(struct stack_objects) measured, objects;
    double garbage_bytes; /* not yet collected; it gets what they leave, and is `free` */
    /* The label of what that leaves, which is `free` too. NULL unless the runtime's objects can be
     * seen: the arenas are then `pages`, like any other mapping. */
    const char *rest;
};

struct object_source {
    void *context;
    /* The process is still. Leave `heap` empty if it is not this runtime's. `live` can be read
     * even if the process has no probe. */
    void (*describe)(void *context, const struct resident_process *process, struct live_heap *live,
                     struct owners *owners, struct object_heap *heap);
};

/* The process's pages must have been read. */
uint64_t object_resident_bytes(const struct resident_process *process, struct range object);

/* Divides the arenas' bytes that are in memory. */
void object_heap_charge(const struct object_heap *heap, double arena_bytes, struct census *census);
void object_heap_free(struct object_heap *heap);
