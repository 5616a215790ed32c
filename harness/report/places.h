/* The addresses that a trace's stacks pass through: first collected, then named all at once. */
#pragma once

#include "base/hash.h"
#include "replay/images.h"
#include "stacks/call_tree.h"

#define NO_FRAME UINT32_MAX

/* In a place's `dso`: the address is a return address, so its line is that of the byte before. */
#define PAST_CALL (1U << 31)

/* In `frames`: the next entry is the frame that this one is inlined into. */
#define HAS_INLINER (1U << 31)

/* An address within a DSO. */
struct place {
    uint64_t offset;
    uint32_t dso;
    uint32_t frames; /* where its own start among all, or NO_FRAME if it has no symbol */
};

/* What tells two frames apart, beyond their functions. */
enum frame_detail {
    DETAIL_FUNCTION,
    DETAIL_LINE,             /* the file and line, for profile.proto */
    DETAIL_SOURCE_LINE,      /* `file` holds perf's srcline */
    DETAIL_SOURCE_LINE_ALONE /* and so does `function` */
};

struct place_naming {
    enum frame_detail detail;
    bool has_inlines, marks_inlines; /* the second adds " (inlined)" to their names */
};

enum {
    RECENT_PLACES = 8192
};

struct places {
    struct table all;
    ARRAY(uint32_t) frames; /* of one place after another, innermost first */
    struct place *recent;   /* most frames are among a few thousand, which fit the CPU's cache */
    struct place pending[TABLE_BATCH];
    size_t pending_count;
};

struct places places_new(void);
void places_clear(struct places *places);
void places_free(struct places *places); /* may be called again */

/* Gives each place that has a symbol its frames in `tree`, and forgets the others. */
void places_name(struct places *places, struct symbolizer *symbolizer, const struct replay *replay,
                 struct call_tree *tree, struct place_naming how);

static inline struct place place_of(struct location location, bool is_past_call)
{
    return (struct place){location.offset, image_of(location.dso) | (is_past_call ? PAST_CALL : 0),
                          NO_FRAME};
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

/* Once they are named. Where its frames start, or NO_FRAME. */
static inline uint32_t places_frames(struct places *places, struct place place)
{
    struct place *slot;
    if (place.dso == NO_IMAGE)
        return NO_FRAME;
    if (!places_recall(places, place, &slot)) {
        const struct place *found = table_find(&places->all, slot);
        slot->frames = found ? found->frames : NO_FRAME;
    }
    return slot->frames;
}
