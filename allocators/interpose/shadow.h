/*
 * What is known of each live block, kept outside the heap so that no block grows. It takes no
 * locks, because only a block's owner touches its entry; that makes it safe in a fork.
 */
#pragma once

#include "allocators/interpose/shadow_tables.h"

#include <sys/mman.h>

/* Harmless advice, by which smaps tells the memory of the counting from that of the program. */
#define ADVICE_OF_PROBE MADV_RANDOM

enum {
    SHADOW_TAGS = 15
};

struct block_note {
    size_t size;
    uint32_t tag; /* the tally's own, from 1 to SHADOW_TAGS; 0 if the block was never noted */
    uint32_t stack, birth;
};

enum noted {
    NOTED,
    NO_ROOM,
    ALREADY_NOTED, /* so the block there before was freed behind our back */
};

extern struct shadow_tables shadow_tables;

/* Size and tag. */
enum noted shadow_put(const void *block, struct block_note note);
struct block_note shadow_take(const void *block);

/* 0 unless a small block starts there. */
size_t shadow_small_size(const void *block);

/*
 * Call it once the allocator has a taken block back. Until then a large one still shows from
 * outside, since memory is at its highest just before the allocator unmaps it.
 */
void shadow_forget_large(const void *block);

static inline void shadow_forget(const void *block, struct block_note note)
{
    if (note.size >= LARGE_BLOCK_BYTES)
        shadow_forget_large(block);
}

/* Adds up all live blocks. It reads the whole table, so no other thread may run. */
void shadow_add_up(uint64_t *bytes, uint64_t *blocks);

/* These are kept apart, so that counting alone does not pay for them. NULL if there is no room. */
uint32_t *shadow_word(const void *block, size_t size, enum shadow_word which);

/* Zeroed memory that is not the heap's, or NULL. */
void *shadow_map(size_t size);

/* Part of a file, shared; or NULL. */
void *shadow_map_file(int fd, size_t size, uint64_t offset);
