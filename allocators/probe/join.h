/* Opens this process's account: after an exec, and after any kind of fork. */
#pragma once

#include "allocators/probe/state.h"

/*
 * The account is shared, so a child could not tell from it what its fork gave it. Threads would
 * fight over a second count, so with those it is taken only as they fork.
 */
extern struct amount private_amount;
extern uint64_t inherited_blocks;

static inline uint64_t live_blocks(void)
{
    return inherited_blocks + account->allocations - account->frees;
}

void join_now(void);

/* It joins as soon as the loader allows, which may be before the probe's constructor. */
static ALWAYS_INLINE void join(void)
{
    if (!wiped_on_fork->has_joined)
        join_now();
}

/* Fork handlers. The last is for a child that may never allocate. */
void join_before_fork(void);
void join_in_parent(void);
void join_after_fork(void);
