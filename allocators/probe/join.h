/* Opens this process's account: after an exec, and after any kind of fork. */
#pragma once

#include "allocators/probe/state.h"

/* The account is shared, so a child could not tell from it what its fork gave it. */
struct private_counts {
    _Alignas(64) _Atomic uint64_t live_bytes; /* a cache line to themselves, as all threads write */
    _Atomic uint64_t allocations, frees; /* with those before its fork; threads may lose some */
};

extern struct private_counts counts;

extern uint32_t generation; /* tags the blocks allocated since this process's fork */

void join_now(void);

/* It joins as soon as the loader allows, which may be before the probe's constructor. */
static ALWAYS_INLINE void join(void)
{
    if (!uninherited->has_joined)
        join_now();
}

/* For a child that may never allocate. */
void join_after_fork(void);
