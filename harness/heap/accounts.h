/* mapbench's side of the ledger: it closes each process's account, and adds them all up. */
#pragma once

#include "allocators/probe/ledger.h"
#include "base/error.h"
#include "base/trend.h"
#include "heap/inherited.h"
#include "heap/live_heap.h"
#include "heap/rss_parts.h"
#include "heap/snapshots.h"
#include "process/tree.h"

/* Unless they say "tree" or "all", figures are those of the largest process. */
struct heap_use {
    uint64_t peak_bytes; /* with what it inherited at its fork */
    uint64_t peak_tree_bytes, final_bytes;
    uint64_t allocations;   /* in all */
    struct timeline live;   /* by millisecond */
    struct trend growth;    /* of all heaps and a runtime's noted objects, until the end */
    struct rss_parts parts; /* where RSS was highest */
    bool had_address_limit, has_objects;
    struct raw_profile stacks[SNAPSHOTS]; /* if they were recorded */
};

struct accounts {
    struct heap_use *use;
    int fd, handover;
    struct ledger *ledger;
    struct inherited inherited;
    struct snapshots snapshots;
    bool is_server;
    uint64_t expected_rss_bytes; /* at its peak, without the probe; or 0 */
    uint64_t split_rss_bytes;    /* the RSS when it was last split into parts */
};

/* Close them even after a failure. */
bool accounts_open(struct accounts *accounts, struct heap_use *use, bool records_stacks,
                   struct error *error);

/* Also adds up any that no member claimed. */
void accounts_close(struct accounts *accounts, double ready_seconds);

/* All zero if the member has no probe. */
struct probed_process accounts_find_probe(const struct accounts *accounts, const struct tree *tree,
                                          const struct member *member);

/* These are for the observer's calls of the same names. */
void accounts_began(struct member *member);
void accounts_forked(struct accounts *accounts, struct tree *tree, struct member *child);
void accounts_releasing(struct accounts *accounts, const struct tree *tree,
                        const struct member *member);
void accounts_sandboxing(struct accounts *accounts, const struct member *member);
void accounts_ending(struct accounts *accounts, const struct member *member);
void accounts_ended(struct accounts *accounts, struct tree *tree, const struct member *member);
void accounts_tick(struct accounts *accounts, struct tree *tree);
void accounts_final(struct accounts *accounts, const struct tree *tree);
