/* The memory that mapbench shares with the probe in every process of a measured command. */
#pragma once

#include "allocators/probe/journal.h"

#include <limits.h>
#include <stdatomic.h>

#define LEDGER_VARIABLE "MAPBENCH_LEDGER" /* holds the path to map */
#define LEDGER_NAME "mapbench-ledger"

/* Harmless advice, by which smaps tells a program's own mappings from its allocator's. */
#define ADVICE_OF_PROGRAM MADV_SEQUENTIAL

/* Of processes alive at once. */
enum {
    LEDGER_ACCOUNTS = 16384,
    LEDGER_JOURNALS = 1024,
    NO_JOURNAL = -1
};

#define TROUBLE_MAX 159 /* what is left of an account's cache lines */

/* One program's time in one process. It is always up to date, however that process ends. */
struct account {
    _Alignas(64) _Atomic uint64_t live_bytes;
    _Atomic uint64_t peak_bytes, allocations;
    _Atomic uint64_t recent_peak_bytes; /* mapbench resets it at each look */
    _Atomic uint64_t inherited_bytes;   /* the part of live_bytes from before its fork */
    _Atomic uint64_t published_bytes;   /* its share of the ledger's tree_bytes */
    _Atomic uint64_t frees;             /* threads may lose some; less any blocks inherited */
    uint64_t forked_bytes;              /* live_bytes at its latest fork */
    uint64_t last_seen_bytes;           /* mapbench's: the peak that its last look found */
    uint64_t adopted_bytes;             /* mapbench's: its share on behalf of ended ancestors */
    atomic_bool is_taken;               /* until mapbench has closed it */
    _Atomic int32_t pid;                /* written last; 0 while it is being opened */
    int32_t parent;                     /* 0 if it began with an exec */
    int32_t journal;
    bool has_address_limit;
    char trouble[TROUBLE_MAX]; /* why its heap cannot be counted, or "" */
};

/* NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): it keeps cache lines apart. */
struct ledger {
    /* These have a cache line to themselves, as every process writes them. */
    _Atomic uint64_t tree_bytes, peak_tree_bytes;

    _Alignas(64) char allocator[PATH_MAX];
    bool records_stacks; /* so LEDGER_JOURNALS journals follow, from LEDGER_BYTES on */

    /* With a path, the allocator's profiler dumps there as a process nears the expected peak. */
    char dump_path[PATH_MAX], dump_prefix[PATH_MAX];
    uint64_t expected_peak_bytes;
    _Atomic uint64_t next_dump_bytes;
    char dumped_program[PATH_MAX];
    uint64_t unprofiled_bytes; /* that it held before its profiler started */
    char profiling_trouble[256];

    _Atomic uint64_t accounts_used; /* no later one was ever taken */
    atomic_bool is_journal_taken[LEDGER_JOURNALS];
    struct account accounts[LEDGER_ACCOUNTS];
};

/* Whole pages of any size. */
#define LEDGER_BYTES round_up(sizeof(struct ledger), MIB)
