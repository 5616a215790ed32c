/*
 * Finds the field in which blocks count their references: one that equals the number of pointers to
 * its block, whether that is one or many. A small number that merely looks like one is not enough.
 */
#pragma once

#include "savings/block_index.h"

/* Sets `count_offset` in the survey's shapes. Returns whether any has one. */
bool reference_counts_find(const struct block_index *index);

/* The word at that offset in a block, as it would be if the block had one reference. */
static inline uint64_t without_count(uint32_t count_offset, uint64_t offset, uint64_t word)
{
    if (count_offset - offset < WORD_BYTES)
        memcpy((char *)&word + (count_offset - offset), &(uint32_t){1}, sizeof(uint32_t));
    return word;
}
