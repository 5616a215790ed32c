/* The stacks that own pages. Each is kept once, and only while something refers to it. */
#pragma once

#include "base/array.h"
#include "base/table.h"
#include "base/words.h"

struct owner {
    uint64_t hash;
    uint64_t references;
    const char *root; /* a name to stand above its frames, or NULL */
    size_t depth;
    uint64_t frames[]; /* innermost first */
};

/* An owner's number is never 0, which stands for none. */
struct owners {
    ARRAY(struct owner *) list;
    ARRAY(uint32_t) unused;
    struct table by_hash, labels;
    struct words texts; /* of the labels */
};

struct owners owners_new(void);
void owners_free(struct owners *owners);

/* Gives the caller one reference. `root` must last. */
uint32_t owners_add(struct owners *owners, const char *root, const uint64_t *frames, size_t depth);

/* One that has a name and no frames. It lasts as long as all do. */
uint32_t owners_label(struct owners *owners, const char *text);

static inline void owners_hold(struct owners *owners, uint32_t number)
{
    if (number)
        owners->list.items[number]->references++;
}

void owners_drop(struct owners *owners, uint32_t number);
