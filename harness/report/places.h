/* The addresses that a trace's stacks pass through: first collected, then named all at once. */
#pragma once

#include "base/hash.h"
#include "replay/images.h"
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
    struct place pending[TABLE_BATCH];
    size_t pending_count;
};

struct places places_new(void);
void places_clear(struct places *places);
void places_free(struct places *places); /* may be called again */

/* Gives each place that has a symbol a frame in `tree`, and forgets the others. */
void places_name(struct places *places, struct symbolizer *symbolizer, const struct replay *replay,
                 struct call_tree *tree);

static inline struct place place_of(struct location location)
{
    return (struct place){location.offset, image_of(location.dso), NO_FRAME};
}

/* Finds the place's slot among the recent ones. Returns whether it was there already. */
static inline bool places_recall(struct places *places, struct place place, struct place **slot)
{
    *slot = &places->recent[hash_mix(place.dso, place.offset) % RECENT_PLACES];
    if ((*slot)->offset == place.offset && (*slot)->dso == place.dso)
        return true;
    **slot = place;
    return false;
}

/* Must follow the last addition. */
void places_flush(struct places *places);

static inline void places_add(struct places *places, struct place place)
{
    struct place *slot;
    if (place.dso == NO_IMAGE || places_recall(places, place, &slot))
        return;
    places->pending[places->pending_count++] = place;
    if (places->pending_count == TABLE_BATCH)
        places_flush(places);
}

/* Once they are named. NO_FRAME if it has no symbol. */
static inline uint32_t places_frame(struct places *places, struct place place)
{
    struct place *slot;
    if (place.dso == NO_IMAGE)
        return NO_FRAME;
    if (!places_recall(places, place, &slot)) {
        const struct place *found = table_find(&places->all, slot);
        slot->frame = found ? found->frame : NO_FRAME;
    }
    return slot->frame;
}
