/*
 * How the shadow is laid out, which mapbench needs to read another process's. Each table has three
 * levels, mapped on first use. A small block has a cell for its 16 bytes of address space, and a
 * large one for its 4 KiB, so that a heap of large blocks costs next to nothing.
 */
#pragma once

#include "base/util.h"

enum {
    SHADOW_TOP_BITS = 12,
    SHADOW_MIDDLE_BITS = 14,
    SMALL_GRAIN_BITS = 4,
    SMALL_LEAF_BITS = 19,
    LARGE_GRAIN_BITS = 12,
    LARGE_LEAF_BITS = 14,
    LARGE_BLOCK_BYTES = 1 << LARGE_GRAIN_BITS, /* or more */
    BLOCK_ALIGNMENT = 8
};

/* What is kept of a block beside its size, if the tally wants it. */
enum shadow_word {
    SHADOW_ORIGIN,
    SHADOW_BIRTH,
    SHADOW_SLACK, /* large blocks only */
    SHADOW_WORDS
};

/* 0 where no block starts. */
typedef uint16_t small_cell; /* the tag, above LARGE_GRAIN_BITS of size */

union large_head {
    uint64_t bits;
    struct {
        uint64_t size : 48, tag : 4;
        uint64_t offset : 9;     /* into its grain, in units of BLOCK_ALIGNMENT */
        uint64_t is_leaving : 1; /* the allocator is taking it back, and may not have yet */
    };
};

struct large_cell {
    _Atomic uint64_t head;
    uint32_t words[SHADOW_WORDS];
    uint32_t reach; /* in grains, of the longest block that ever started here */
};

struct shadow_table {
    void *_Atomic middles[1 << SHADOW_TOP_BITS];
};

struct shadow_tables {
    struct shadow_table small, small_words[SHADOW_SLACK], large;
    /* 1 if no two blocks start within two grains, which can then share an origin; or else 0. */
    uint64_t origin_shift;
};

/* Where a cell is. */
struct shadow_place {
    uint32_t top, middle, cell;
};

/* The top bits of a pointer may hold a tag, and are ignored. */
#define ADDRESS_BITS 48

static ALWAYS_INLINE struct shadow_place shadow_place_of(uint64_t number, unsigned leaf_bits)
{
    return (struct shadow_place){(uint32_t)(number >> (leaf_bits + SHADOW_MIDDLE_BITS)),
                                 (number >> leaf_bits) % (1 << SHADOW_MIDDLE_BITS),
                                 (uint32_t)(number % ((uint64_t)1 << leaf_bits))};
}

/* Few blocks start in the middle of a grain. They have leaves of their own, in the upper half. */
static ALWAYS_INLINE struct shadow_place small_place(uint64_t address)
{
    uint64_t is_odd = address / BLOCK_ALIGNMENT % 2;
    return shadow_place_of((address % ((uint64_t)1 << ADDRESS_BITS) | is_odd << ADDRESS_BITS) >>
                               SMALL_GRAIN_BITS,
                           SMALL_LEAF_BITS);
}

static ALWAYS_INLINE struct shadow_place large_place(uint64_t address)
{
    return shadow_place_of(address % ((uint64_t)1 << ADDRESS_BITS) >> LARGE_GRAIN_BITS,
                           LARGE_LEAF_BITS);
}
