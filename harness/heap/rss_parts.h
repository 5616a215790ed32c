/* Where one process's resident memory goes. It needs the marks that the probe puts on mappings. */
#pragma once

#include "base/util.h"

#include <sys/types.h>

/* The probe's own memory is in none of them. */
struct rss_parts {
    uint64_t heap;               /* requested, as far as it can be resident */
    uint64_t allocator_overhead; /* the rest of what the allocator has touched */
    uint64_t other_anonymous;    /* the program's own mappings, and its written data */
    uint64_t stacks, files;
    uint64_t shared; /* of files that live in RAM */
};

/* All zero on failure. All of the allocator's memory is given as its overhead.
 * `shared_bytes` is the kernel's count of RAM files' pages, the ledger's among them. */
struct rss_parts rss_parts_read(pid_t tid, uint64_t shared_bytes);

uint64_t rss_parts_sum(const struct rss_parts *parts);
