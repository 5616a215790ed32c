/*
 * One process's allocations by call stack, in shared memory. It needs no dump and no log: a stack's
 * amount is copied only when it first changes after a new peak, and stamped with that peak.
 */
#pragma once

#include "base/build_id.h"

#define JOURNAL_BYTES (256 * MIB) /* at most; it is mapped as it fills */

enum {
    JOURNAL_DEPTH = 128,  /* one more frame says that the stack goes on */
    LEDGER_MODULES = 8192 /* distinct binaries in all */
};

/* Each has a peak of its own. */
enum pool {
    POOL_HEAP,
    POOL_MAPPED,
    POOL_TREE, /* the heap that it did not inherit; the peak is that of the whole tree */
    POOLS
};

struct amount {
    uint64_t bytes, blocks;
};

struct stamped_amount {
    struct amount now, at_peak;
    uint64_t stamp;
};

static inline struct amount amount_at_peak(const struct stamped_amount *amount, uint64_t peak)
{
    return amount->stamp == peak ? amount->at_peak : amount->now;
}

enum stack_kind {
    STACK_TOO_EARLY,
    STACK_TOO_MANY,
    STACK_OF_FRAMES,
};

struct journal_stack {
    uint64_t hash;
    uint32_t depth, kind;
    struct amount ever;
    struct stamped_amount pools[POOLS];
    uint64_t frames[]; /* return addresses, innermost first; see module_base */
};

static inline uint64_t journal_stack_bytes(uint32_t depth)
{
    return sizeof(struct journal_stack) + depth * sizeof(uint64_t);
}

struct journal {
    uint64_t peak[POOL_TREE];
    uint64_t used_bytes; /* with this header, which the stacks follow */
    uint32_t program;    /* among the ledger's modules */
};

/* What a frame's distance from the start of its module is. */
enum module_addressing {
    BY_LOAD_DISTANCE, /* from the module's first byte in memory */
    BY_LINK_ADDRESS,
    BY_FILE_OFFSET,
};

/* A binary, and what tells whether a file is still that one. */
struct module {
    uint64_t start, end;
    uint64_t inode, changed_ns; /* 0 if unknown */
    enum module_addressing addressing;
    struct build_id id;
    char path[1024];
};

/*
 * Frames say where a module would start if no two ever shared an address. So they mean the same in
 * every process, and after a plug-in has given its place to another.
 */
static inline uint64_t module_base(uint32_t number)
{
    return (uint64_t)1 << 62 | (uint64_t)number << 40;
}

/* A frame that a language's runtime has named, by a hash of its names. */
#define RUNTIME_FRAMES ((uint64_t)1 << 61)

static inline bool is_runtime_frame(uint64_t frame)
{
    return frame / RUNTIME_FRAMES == 1;
}
