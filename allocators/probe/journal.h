/*
 * One process's allocations by call stack, in shared memory. It needs no dump and no log: a stack's
 * amount is copied only when it first changes after a new peak, and stamped with that peak.
 */
#pragma once

#include "base/build_id.h"

#define JOURNAL_BYTES (128 * MIB)

enum {
    JOURNAL_DEPTH = 128, /* one more frame says that the stack goes on */
    JOURNAL_MODULES = 2048
};

/* Each has a peak of its own. */
enum pool {
    POOL_HEAP,
    POOL_MAPPED,
    POOLS
};

struct holding {
    uint64_t bytes, blocks;
};

struct stamped_holding {
    struct holding now, at_peak;
    uint64_t stamp;
};

static inline struct holding holding_at_peak(const struct stamped_holding *holding, uint64_t peak)
{
    return holding->stamp == peak ? holding->at_peak : holding->now;
}

struct journal_stack {
    uint64_t hash;
    uint32_t depth, next; /* in its hash chain */
    struct holding ever;
    struct stamped_holding pools[POOLS];
    uint64_t frames[]; /* return addresses, innermost first */
};

/* A stack's id is its position in `words`. The first two have no frames. */
enum {
    STACK_WORDS = sizeof(struct journal_stack) / sizeof(uint64_t),
    STACK_TOO_EARLY = 0,
    LINE_WORDS = 8,
    STACK_TOO_MANY = (STACK_WORDS + LINE_WORDS - 1) / LINE_WORDS * LINE_WORDS,
    FIRST_STACK = 2 * STACK_TOO_MANY
};

/* Whole cache lines, so that threads with different stacks do not slow each other. */
static inline uint32_t journal_stack_words(uint32_t depth)
{
    return (uint32_t)round_up(STACK_WORDS + (uint64_t)depth, LINE_WORDS);
}

/* A binary in memory, and what tells whether a file is still that one. */
struct module {
    uint64_t start, end;
    uint64_t inode, changed_ns; /* 0 if unknown */
    struct build_id id;
    char path[1024];
};

struct journal {
    uint64_t live[POOLS], peak[POOLS];
    uint32_t module_count, word_count;
    _Atomic bool is_locked;                 /* on the cache line that its holder writes anyway */
    struct module modules[JOURNAL_MODULES]; /* the program first */
    _Alignas(64) uint64_t words[];
};

#define JOURNAL_WORDS ((JOURNAL_BYTES - sizeof(struct journal)) / sizeof(uint64_t))
