/* Who holds each byte of a tree's footprint at one moment. */
#pragma once

#include "pages/first_touches.h"

enum holder_kind {
    HOLDER_BLOCKS,   /* live ones, as far as their pages are in memory */
    HOLDER_OVERHEAD, /* the allocator's headers and rounding for them */
    HOLDER_FREE,     /* its memory that no block uses, by whose blocks keep it */
    HOLDER_OBJECTS,  /* live ones, of a language's own heap */
    HOLDER_PAGES,    /* any other, by who first touched it, or else by its mapping */
    HOLDER_COPIES,   /* pages copied after a fork, by who wrote */
    HOLDER_KERNEL,
    HOLDER_KINDS
};

/* As JSON has it, and as the root of its stacks. */
extern const struct holder_kind_form {
    const char *name, *heading;
} holder_kinds[HOLDER_KINDS];

struct held {
    double bytes, blocks;
    double returnable_bytes; /* of free memory: what the allocator could give back now */
};

struct holder {
    uint32_t kind;
    uint32_t owner; /* a stack, or a label */
    struct held held;
};

/* It holds a reference to each of its owners. */
struct census {
    struct owners *owners;
    struct table holders;
    struct first_touches touches; /* the same bytes, if pages are profiled */
    double seconds;               /* since the start */
    uint64_t footprint_bytes;     /* without the probe's own */
    uint64_t heap_bytes;          /* asked for, in the whole tree */
    uint64_t cost;                /* the pages and blocks that it had to look at */
    unsigned references;
};

/* Gives the caller one reference. */
struct census *census_new(struct owners *owners);

/* Makes `*slot`, which may be NULL, refer to `census`, which may be too. */
void census_keep(struct census **slot, struct census *census);

void census_add(struct census *census, enum holder_kind kind, uint32_t owner, struct held held);
void census_add_label(struct census *census, enum holder_kind kind, const char *label,
                      struct held held);

double census_total(const struct census *census);

/* The amounts of a profile of holders, from INUSE_SPACE on. */
enum {
    HELD_BYTES,
    HELD_BLOCKS,
    HELD_RETURNABLE,
    HELD_AMOUNTS
};

/*
 * Starts the profile, and adds each holder under the heading of its kind. With an `earlier` census
 * the amounts are changes since then, in two's complement.
 */
void census_write(const struct census *census, const struct census *earlier,
                  struct raw_profile *profile);
