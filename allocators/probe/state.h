/* What every part of the preloaded probe knows of its process. */
#pragma once

#include "allocators/allocator.h"
#include "allocators/interpose/interpose.h"
#include "allocators/probe/ledger.h"

/* The kernel zeroes it in a child, so no way of forking can pass on an account or a held lock. */
/* NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): it keeps cache lines apart. */
struct wiped_on_fork {
    bool has_joined, has_tried_journal;
    /* Where the heap may move without telling the tree. */
    _Atomic uint64_t unpublished_from, unpublished_size;
    _Alignas(64) atomic_bool is_locked;
};

extern struct wiped_on_fork *wiped_on_fork;
extern struct ledger *ledger;   /* NULL until it is joined */
extern struct account *account; /* a private one until then */
extern struct account private_account;
extern struct probe_tables tables;

extern const struct allocator *proven_allocator; /* NULL until then */
extern const struct profiler *running_profiler;  /* or NULL */
extern struct range allocator_code;
extern size_t (*usable_size)(void *block); /* the allocator's, or NULL */

/* While it is set, what the thread allocates is the probe's own, and goes uncounted. */
extern PER_THREAD bool is_busy;

/* Says why this process's heap cannot be counted. */
void probe_give_up(const char *reason);

/*
 * Guards what only stacks need. Its holder waits for nothing, and may take it again. Since a fork
 * can come at any point, each change under it is made whole before it is linked in.
 */
void probe_lock(void);
void probe_unlock(void);

/* Zeroed memory that is never given back, or NULL. Call it with the lock held. */
void *probe_reserve(size_t size);
