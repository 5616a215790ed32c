/* Reads a process's memory in words, through a small window, and only where it has pages. */
#pragma once

#include "allocators/probe/marks.h"
#include "base/hash.h"
#include "savings/range_set.h"

enum {
    WORD_BYTES = sizeof(uint64_t),
    CONTENTS_WINDOW_WORDS = 1 << 14
};

/* All zero but the first two is ready. */
struct contents {
    void (*read)(void *context, uint64_t address, void *to, size_t size);
    void *context;
    struct range_set present;
    struct range window;
    uint64_t words[CONTENTS_WINDOW_WORDS];
};

/* Neighbouring words. They last until the next piece is read. */
struct piece {
    uint64_t address;
    const uint64_t *words;
    size_t count;
};

/*
 * Takes the next piece off `rest`, which starts at a word. What lies between pieces has no page,
 * and so is zeros. It is quickest if addresses ascend from call to call.
 */
bool contents_next(struct contents *contents, struct range *rest, struct piece *piece);

void contents_copy(struct contents *contents, struct range range, uint64_t *words);

/* As the probe would take them. */
void contents_marks(struct contents *contents, struct range range, uint8_t *marks);

/* The bytes up to the end of the last word that is not zero. */
uint64_t contents_used_bytes(struct contents *contents, struct range range);

/* The word that a memset with one of its bytes would leave. */
static inline uint64_t contents_fill_of(uint64_t word)
{
    return (uint8_t)word * 0x0101010101010101U;
}

/* Words of zeros must be left out, so that it does not matter whether they have a page. */
static inline uint64_t contents_mix(uint64_t hash, uint64_t offset, uint64_t word)
{
    return hash_mix(hash + offset * 0xd6e8feb86659fd93U, word);
}

/* A list's head, or a short string, is the same as another if each points into itself alike. */
static inline uint64_t contents_relative(struct range block, uint64_t word)
{
    return range_has(block, word) ? (word - block.start) ^ 0x5e1f5e1f00000000U : word;
}
