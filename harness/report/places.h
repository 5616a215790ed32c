/* The addresses that a trace's stacks pass through: first collected, then named all at once. */
#pragma once

#include "base/hash.h"
#include "replay/replay.h"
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
    union {
        uint32_t number; /* until they are named */
        uint32_t frames; /* then, where its own start among all; NO_FRAME if it has no symbol */
    };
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
    struct table all;       /* a place's number is its position */
    ARRAY(uint32_t) frames; /* of one place after another, innermost first */
    struct place *recent;   /* most frames are among a few thousand, which fit the CPU's cache */
};

struct places places_new(void);
void places_clear(struct places *places);
void places_free(struct places *places); /* may be called again */

/* Gives each place that has a symbol its frames in `tree`. */
void places_name(struct places *places, struct symbolizer *symbolizer, const struct replay *replay,
                 struct call_tree *tree, struct place_naming how);

static inline uint32_t place_dso(const struct place *place)
{
    return place->dso & ~PAST_CALL;
}

/* Its number. `dso` must not be NO_IMAGE. */
static inline uint32_t places_add(struct places *places, uint32_t dso, uint64_t offset)
{
    struct place *slot = &places->recent[hash_mix(dso, offset) % RECENT_PLACES];
    if (slot->offset != offset || slot->dso != dso) {
        *slot = (struct place){offset, dso, {0}};
        slot->number = table_position(&places->all, table_put(&places->all, slot));
    }
    return slot->number;
}

static inline const struct place *places_at(const struct places *places, uint32_t number)
{
    return (const struct place *)places->all.items + number;
}
