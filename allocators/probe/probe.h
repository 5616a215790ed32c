/* What the parts of the preloaded probe share. */
#pragma once

#include "allocators/allocator.h"
#include "allocators/face/face.h"
#include "allocators/probe/ledger.h"

extern struct ledger *ledger;   /* NULL until it is joined */
extern struct account *account; /* a private one until then */

/* While it is set, what the thread allocates is the probe's own, and goes uncounted. */
extern PER_THREAD bool is_busy;

struct range {
    uint64_t start, end;
};

static inline bool range_has(struct range range, uint64_t address)
{
    return address - range.start < range.end - range.start;
}

/* start.c */

extern const struct allocator *proven_allocator; /* NULL until then */
extern const struct profiler *running_profiler;  /* or NULL */
extern struct range allocator_code;
extern uint32_t generation; /* tags the blocks allocated since this process's fork */

/* Joins the ledger as soon as the loader allows, which may be before the probe's constructor. */
void probe_join(void);
extern bool has_tried_to_join;

/* Says why this process's heap cannot be counted. */
void probe_give_up(const char *reason);

/* tally.c */

extern PER_THREAD uint64_t calls_while_busy;
extern uint64_t unprofiled_bytes; /* held before the allocator's profiler started */

/* Adds what the process has allocated itself to the heap of the whole tree. */
void tally_publish(void);

/* Gives up if the allocator's own count shows blocks that never passed the probe. */
void tally_check(void);

/* stacks.c; all but stacks_start do nothing, or little, without a journal */

extern struct journal *journal; /* NULL unless stacks are recorded */

void stacks_start(struct journal *all, uint64_t early_bytes);
void stacks_before_fork(void);
void stacks_after_fork(bool is_child);

/* The id of the caller's stack. */
uint32_t stacks_here(void);

/* It may be taken again by the thread that holds it. */
void stacks_lock(void);
void stacks_unlock(void);

/* Call it with the lock held. */
void stacks_charge(uint32_t stack, enum pool pool, int64_t bytes, int64_t blocks);

/* modules.c */

/* The module that holds `address`; empty if there is none. */
struct range modules_range_of(const void *address);

/* Adds to the journal whatever was loaded since the last call. */
void modules_record(void);

/* deepbind.c */

/* Makes lookups that start in libc, as under RTLD_DEEPBIND, find the probe too. */
void deepbind_redirect(void);
