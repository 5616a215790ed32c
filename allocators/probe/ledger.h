/* The memory that mapbench shares with the probe in every process of a measured command. */
#pragma once

#include "allocators/probe/marks.h"

#include <limits.h>
#include <stdatomic.h>
#include <sys/socket.h>
#include <sys/un.h>

#define LEDGER_VARIABLE "MAPBENCH_LEDGER" /* holds the path to map */
#define LEDGER_NAME "mapbench-ledger"

/* Harmless advice, by which smaps tells a program's own mappings from its allocator's. */
#define ADVICE_OF_PROGRAM MADV_SEQUENTIAL

enum {
    LEDGER_ACCOUNTS = 16384, /* of processes alive at once */
    FREED_SLOTS = 7
};

#define TROUBLE_MAX 170 /* what is left of an account's cache lines */
#define OUT_OF_ROOM "the probe ran out of address space"

/* Blocks that a process has freed, but that children with a serial above `birth` still have. */
struct freed {
    _Atomic uint64_t birth, bytes;
};

/* One program's time in one process. It is always up to date, however that process ends. */
struct account {
    _Alignas(64) _Atomic uint64_t live_bytes;
    _Atomic uint64_t peak_bytes, allocations;
    _Atomic uint64_t recent_peak_bytes; /* mapbench resets it at each look */
    _Atomic uint64_t inherited_bytes;   /* the part of live_bytes from before its fork */
    _Atomic uint64_t published_bytes;   /* its share of the ledger's tree_bytes */
    _Atomic uint64_t frees;             /* threads may lose some */
    _Atomic uint32_t youngest_child;    /* mapbench's: the serial of that living child, or 0 */
    _Atomic int32_t pid;                /* as it sees it; written last */
    uint64_t pid_space;                 /* the inode of its pid namespace, or 0 if unknown */
    uint64_t last_seen_bytes;           /* mapbench's: the peak that its last look found */
    int64_t object_bytes;               /* its share of the ledger's */
    uint64_t tables;                    /* the address of its struct probe_tables */
    struct freed freed[FREED_SLOTS];    /* since mapbench last took them */
    atomic_bool is_taken;               /* until mapbench has closed it */
    bool is_proven, has_journal, has_address_limit;
    bool has_partial_journal;  /* which lacks the inherited stacks that it has not touched */
    bool is_sandboxed;         /* mapbench's: then only calls that any allocator makes are safe */
    char trouble[TROUBLE_MAX]; /* why its heap cannot be counted, or "" */
};

/* NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): it keeps cache lines apart. */
struct ledger {
    /* These have a cache line each, as every process writes the first and reads the second. */
    _Atomic uint64_t tree_bytes;
    _Atomic int64_t object_bytes; /* in runtimes' own arenas, and no part of that */
    _Alignas(64) _Atomic uint64_t peak_tree_bytes;

    /* A process that starts to free when those two are this high asks for a reading, and waits. */
    _Atomic uint64_t pause_from_bytes;
    _Atomic uint64_t footprint_bytes;            /* at the latest reading */
    _Atomic uint32_t pauses_asked, pauses_ended; /* the second is a futex */

    _Alignas(64) char allocator[PATH_MAX];
    bool records_stacks; /* so the modules follow, and then a journal for each account */
    bool wipes_blocks;

    /* With a path, the allocator's profiler dumps there as a process nears the expected peak. */
    char dump_path[PATH_MAX], dump_prefix[PATH_MAX];
    uint64_t expected_peak_bytes;
    _Atomic uint64_t next_dump_bytes;
    char dumped_program[PATH_MAX];
    uint64_t unprofiled_bytes; /* that it held before its profiler started */
    char profiling_trouble[256];
    struct runtime_report runtimes[RUNTIMES];

    _Atomic uint64_t accounts_used; /* no later one was ever taken */
    _Atomic uint32_t module_count;  /* it may pass the limit; an entry's `end` is written last */
    struct account accounts[LEDGER_ACCOUNTS];
    struct last_samples last_samples;
};

/* Whole pages of any size. */
#define LEDGER_BYTES round_up(sizeof(struct ledger), MIB)
#define MODULES_BYTES round_up(LEDGER_MODULES * sizeof(struct module), MIB)

static inline uint64_t journal_offset(uint64_t account_number)
{
    return LEDGER_BYTES + MODULES_BYTES + account_number * JOURNAL_BYTES;
}

#define PLACE_LOG_OFFSET journal_offset(LEDGER_ACCOUNTS)

static inline uint64_t ledger_held_bytes(const struct ledger *ledger)
{
    int64_t objects = ledger->object_bytes; /* a child may have freed more than it made */
    return ledger->tree_bytes + (uint64_t)MAX(objects, 0);
}

/* Where a process that cannot open the ledger's path, as in a container, is handed a descriptor. */
static inline struct sockaddr_un ledger_socket(const char *path)
{
    struct sockaddr_un address = {AF_UNIX, "\0" LEDGER_NAME};
    memcpy(address.sun_path + sizeof LEDGER_NAME, path, strnlen(path, 64));
    return address;
}

union descriptor_message {
    struct cmsghdr header;
    char bytes[CMSG_SPACE(sizeof(int))];
};
