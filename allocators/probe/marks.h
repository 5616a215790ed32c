/*
 * mapbench sees a block at the peak, when it may have been cleared already, and never again if it
 * is freed between two looks. So the probe takes marks of some blocks at the two moments that only
 * it knows: soon after they are allocated, and as they are freed.
 */
#pragma once

#include "allocators/probe/tables.h"
#include "base/hash.h"

#include <stdatomic.h>

enum {
    MARKS_MAX = 256,
    EARLY_SAMPLES = 1024,
    EARLY_BYTES_MAX = 16384,
    LAST_SAMPLES = 6144,
    LAST_CHAINS = 16384
};

/* A range has a mark for each part: a byte of hash, which is 0 only if the part is all zeros. */
static inline unsigned marks_part_bits(uint64_t size)
{
    unsigned bits = 2;
    while (size > (uint64_t)MARKS_MAX << bits)
        bits++;
    return bits;
}

static inline size_t marks_count(uint64_t size)
{
    return size ? ((size - 1) >> marks_part_bits(size)) + 1 : 0;
}

static inline struct range marks_part(uint64_t size, uint64_t mark)
{
    return (struct range){mark << marks_part_bits(size), (mark + 1) << marks_part_bits(size)};
}

/* Adds the bytes that lie at `offsets` in a range of that size. The marks start as zeros. */
static inline void marks_add(uint8_t *marks, uint64_t size, struct range offsets, const void *bytes)
{
    const unsigned bits = marks_part_bits(size);
    uint32_t value;
    for (uint64_t at = offsets.start; at + sizeof value <= MIN(offsets.end, size);
         at += sizeof value) {
        memcpy(&value, (const char *)bytes + (at - offsets.start), sizeof value);
        if (value)
            marks[at >> bits] =
                (uint8_t)(1 + (marks[at >> bits] + hash_mix(at << 32, value) % 255) % 255);
    }
}

/* A live block, as it was a few allocations after its own. Each process has its table of them. */
struct early_sample {
    _Atomic uint64_t block; /* or 0 */
    uint32_t size;
    bool has_marks;
    uint8_t marks[MARKS_MAX];
};

/* A range whose marks mapbench wants when its block is freed. */
struct last_sample {
    uint64_t block;
    struct range range;
    int32_t pid; /* as in the account */
    uint32_t first_mark;
    uint16_t next; /* in its chain: an earlier position, plus 1; or 0 */
    atomic_bool has_marks;
};

/* In the ledger. mapbench fills it while the tree is still. */
struct last_samples {
    _Atomic uint32_t edition; /* tells a thread that was stopped in a chain that it is gone */
    uint32_t count, mark_count;
    uint16_t chains[LAST_CHAINS];
    struct last_sample list[LAST_SAMPLES];
    uint8_t marks[LAST_SAMPLES * MARKS_MAX];
};

static inline uint16_t *last_samples_chain(struct last_samples *samples, uint64_t block)
{
    return &samples->chains[hash_mix(0, block) % LAST_CHAINS];
}
