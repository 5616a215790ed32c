/* A tree of imagined processes and their accounts, with the test in the place of the probe. */
#pragma once

#include "unit.h"

#include "base/clock.h"
#include "heap/accounts.h"

enum {
    PARENT = 1 << 23, /* past any real pid */
    OLDER,
    YOUNGER
};

static struct usage usage;
static struct tree tree;
static struct heap_use use;
static struct accounts accounts;

static inline int open_accounts(bool records_stacks)
{
    tree = tree_new(&usage);
    tree.started = clock_seconds();
    use = (struct heap_use){0};
    return !accounts_open(&accounts, &use, records_stacks, &(struct error){0});
}

static inline int set_up(void **state)
{
    (void)state;
    return open_accounts(false);
}

static inline void close_accounts(double ready_seconds)
{
    accounts_close(&accounts, ready_seconds);
    accounts.ledger = NULL;
}

static inline int tear_down(void **state)
{
    (void)state;
    if (accounts.ledger)
        close_accounts(0);
    for (enum snapshot snapshot = 0; snapshot < SNAPSHOTS; snapshot++)
        raw_profile_free(&use.stacks[snapshot]);
    tree_free(&tree);
    usage_free(&usage);
    return 0;
}

static inline struct member *add(pid_t pid, pid_t parent)
{
    struct member *member = tree_add(&tree, pid, tree_find(&tree, parent), false);
    if (parent)
        accounts_forked(&accounts, &tree, member);
    else
        tree_exec(&tree, member, "/program");
    member->own_pid = (struct own_pid){.pid = pid};
    return member;
}

static inline struct account *join(pid_t pid, uint64_t inherited_bytes, uint64_t own_bytes)
{
    struct ledger *ledger = accounts.ledger;
    struct account *account = &ledger->accounts[ledger->accounts_used++];
    account->live_bytes = account->peak_bytes = inherited_bytes + own_bytes;
    account->inherited_bytes = inherited_bytes;
    account->published_bytes = own_bytes;
    account->allocations = 1;
    account->is_taken = account->is_proven = true;
    account->pid = pid;
    ledger->tree_bytes += own_bytes;
    return account;
}

/* Returns the tree's heap after that. */
static inline uint64_t end(pid_t pid)
{
    accounts_ended(&accounts, &tree, tree_find(&tree, pid));
    tree_remove(&tree, tree_find(&tree, pid));
    return accounts.ledger->tree_bytes;
}
