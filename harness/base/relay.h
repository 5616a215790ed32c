/* Passes items to a second thread in batches, while the first goes on making more. */
#pragma once

#include "base/array.h"
#include "base/background.h"

/* It must not move once used. */
struct relay {
    void (*consume)(const void *items, size_t size, void *context);
    void *context; /* the other thread's, until the finish */
    ARRAY(char) filling, given;
    struct background helper;
};

/* Room for items, which are aligned as far as the sizes before them allow. */
static inline void *relay_extend(struct relay *relay, size_t size)
{
    if (relay->filling.count + size > relay->filling.capacity)
        return array_extend(HEAP_ANALYSIS, &relay->filling, size);
    return relay->filling.items + (relay->filling.count += size) - size;
}

void relay_give(struct relay *relay);

/* Marks a point at which a batch may end. */
static inline void relay_offer(struct relay *relay)
{
    if (relay->filling.count >= 128 * KIB)
        relay_give(relay);
}

/* Returns once everything is consumed. The relay can be used again. */
void relay_finish(struct relay *relay);
