/* The memory that mapbench shares with the probe in every process of a measured command. */
#pragma once

#include "base/error.h"

#include <limits.h>
#include <stdatomic.h>

#define LEDGER_VARIABLE "MAPBENCH_LEDGER" /* holds the path to map */

enum {
    LEDGER_ACCOUNTS = 1 << 22 /* untouched ones cost nothing */
};

/* One program's time in one process. It is always up to date, however that process ends. */
struct account {
    _Alignas(64) _Atomic int32_t pid; /* written last */
    bool began_with_exec;
    _Atomic uint64_t live_bytes, peak_bytes, allocations;
    _Atomic uint64_t recent_peak_bytes; /* mapbench resets it at each look */
};

struct ledger {
    char allocator[32];

    /* With a path, the probe dumps a heap profile there as a process nears the expected peak. */
    char dump_path[PATH_MAX], dump_prefix[PATH_MAX];
    uint64_t expected_peak_bytes;
    _Atomic uint64_t next_dump_bytes;
    char dumped_program[PATH_MAX];
    uint64_t unprofiled_bytes; /* that it held before its profiler started */

    atomic_bool has_failed;
    struct error failure;

    _Atomic uint32_t account_count;
    struct account accounts[LEDGER_ACCOUNTS];
};
