/*
 * How a language with a heap of its own gets rows of `objects`. Either its probe notes each object
 * in the shadow, with `is_object`, and they are treated as blocks are; or it is asked here.
 */
#pragma once

#include "heap/live_heap.h"
#include "pages/owners.h"
#include "process/tree.h"

struct stack_objects {
    uint32_t owner; /* the census takes over this reference */
    double bytes, count;
};

/* What a runtime says of one process. */
struct object_heap {
    ARRAY(struct range) arenas; /* where its objects lie, by address */
    /* They get the arenas' pages that are in memory, and are scaled down if those are fewer. */
    ARRAY(struct stack_objects) objects;
    double garbage_bytes; /* not yet collected; it gets what they leave, and is `free` */
    /* The label of what that leaves, which is `free` too. NULL unless the runtime's objects can be
     * seen: the arenas are then `pages`, like any other mapping. */
    const char *rest;
};

struct object_source {
    void *context;
    /* The member is still. Leave `heap` empty if it is not this runtime's. `live` can be read
     * even if the process has no probe. */
    void (*describe)(void *context, const struct member *member, struct live_heap *live,
                     struct owners *owners, struct object_heap *heap);
};
