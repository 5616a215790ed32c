/* The addresses that a trace's stacks pass through: first collected, then named all at once. */
#pragma once

#include "analysis/symbolizer.h"
#include "base/hash.h"
#include "stacks/call_tree.h"

#define NO_FRAME UINT32_MAX

/* An address within a DSO. */
struct place {
    uint64_t offset;
    uint32_t dso;
    uint32_t frame; /* of its symbol, or NO_FRAME */
};

enum {
    RECENT_PLACES = 8192
};

struct places {
    struct table all;
    struct place *recent; /* most frames are among a few thousand, which fit the CPU's cache */
};

struct places places_new(void);
void places_clear(struct places *places);
void places_free(struct places *places); /* may be called again */

/* Gives each place that has a symbol a frame in `tree`, and forgets the others. */
void places_name(struct places *places, struct symbolizer *symbolizer, const struct replay *replay,
                 struct call_tree *tree);

/* The slot for a location that has a DSO. Returns whether it held that location already. */
static inline bool places_recall(struct places *places, struct location location,
                                 struct place **slot)
{
    struct place place = {location.offset, location.dso->index, NO_FRAME};
    *slot = &places->recent[hash_mix(place.dso, place.offset) % RECENT_PLACES];
    if ((*slot)->offset == place.offset && (*slot)->dso == place.dso)
        return true;
    **slot = place;
    return false;
}

static inline void places_add(struct places *places, struct location location)
{
    struct place *slot;
    if (location.dso && !places_recall(places, location, &slot))
        *(struct place *)table_put(&places->all, slot) = *slot;
}

/* Once they are named. NO_FRAME if it has no symbol. */
static inline uint32_t places_frame(struct places *places, struct location location)
{
    struct place *slot;
    if (!location.dso)
        return NO_FRAME;
    if (!places_recall(places, location, &slot)) {
        const struct place *place = table_find(&places->all, slot);
        slot->frame = place ? place->frame : NO_FRAME;
    }
    return slot->frame;
}
