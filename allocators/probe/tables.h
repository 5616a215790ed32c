/* The probe's private tables, which mapbench reads from outside while their process is still. */
#pragma once

#include "allocators/interpose/shadow_tables.h"
#include "allocators/runtimes/tables.h"

struct range {
    uint64_t start, end;
};

static inline bool range_has(struct range range, uint64_t address)
{
    return address - range.start < range.end - range.start;
}

enum {
    STACK_ID_BITS = 21,
    PAGE_STACKS = 1024,
    STACK_PAGES = (1 << STACK_ID_BITS) / PAGE_STACKS,
    SMALL_SLACK_MAX = 1023,
    MAPPINGS_MAX = 1 << 16 /* the kernel's default limit */
};

/* A block's SHADOW_ORIGIN. */
union origin {
    uint32_t bits;
    struct {
        uint32_t stack : STACK_ID_BITS;
        uint32_t is_object : 1;    /* of a language's own heap, and no block of malloc's */
        uint32_t small_slack : 10; /* its usable size, less what was asked for */
    };
};

/* The first ids are those of enum stack_kind. */
struct stack {
    uint64_t hash;
    const uint64_t *frames;
    uint32_t depth, next;     /* in its hash chain */
    uint32_t journal, offset; /* which of them it was last written to, and where */
    struct amount now[POOL_TREE];
    const struct cached_walk *cached; /* made when it is met again */
};

/* Anonymous memory that the program has mapped for itself. */
struct own_mapping {
    struct range range;
    uint32_t stack;
    bool is_arena; /* of Python's small objects */
};

struct probe_tables {
    const struct shadow_tables *shadow;
    struct stack *const *stack_pages; /* STACK_PAGES of them */
    struct own_mapping *mappings;
    uint64_t mapping_count;
    struct early_sample *early_samples; /* EARLY_SAMPLES of them, or NULL */
    uint32_t generation;                /* tags the blocks allocated since this process's fork */
    struct runtime_tables runtime;
};
