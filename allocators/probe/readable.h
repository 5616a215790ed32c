/* Reads a stack that may be a coroutine's, by rules that may be wrong, and never faults. */
#pragma once

#include "allocators/probe/state.h"

bool is_readable(uint64_t address);

/* Starts from what this thread has already found readable, if `stack_pointer` lies near that. */
struct range *readable_from(uint64_t stack_pointer);

/* Widens the range to `address` if all between can be read. True if `address` can. */
bool readable_reach(struct range *known, uint64_t address);

/* A word_reader, over the result of readable_from. */
static ALWAYS_INLINE bool readable_word(void *known, uint64_t address, uint64_t *word)
{
    if (address % sizeof *word ||
        (!range_has(*(struct range *)known, address) && !readable_reach(known, address)))
        return false;
    *word = *(const uint64_t *)address; // NOLINT(*-int-to-ptr)
    return true;
}
