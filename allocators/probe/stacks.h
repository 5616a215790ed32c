/* Knows this process's stacks, and keeps its journal. */
#pragma once

#include "allocators/probe/state.h"

extern bool records_stacks; /* nothing else here may be called without it */

/* `fd` is the ledger's. Call it once the account is open. */
void stacks_start(int fd);

/* The id of the caller's stack. The blocks from before stacks_start have 0. */
uint32_t stacks_here(void);

/* The id of any other stack, innermost first. */
uint32_t stacks_of(const uint64_t *frames, uint32_t depth);

/* Call it with the lock held. `is_inherited` is of a heap block that came with the fork. */
void stacks_charge(uint32_t stack, enum pool pool, int64_t bytes, int64_t blocks,
                   bool is_inherited);
