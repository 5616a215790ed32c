/*
 * The live blocks of another process, read from its probe's tables. Hold the process still: what
 * is read of one that runs may be torn, though never harmful to the reader.
 */
#pragma once

#include "allocators/probe/ledger.h"
#include "base/array.h"
#include "process/pagemap.h"

/* As accounts_find_probe gives it. */
struct probed_process {
    uint64_t tables; /* the address of its struct probe_tables */
    bool is_counted; /* so its blocks are there, but for any past a limit on address space */
    bool has_joined; /* if not, it is a child that has done nothing since its fork */
};

struct live_block {
    uint64_t address;
    uint64_t size, usable_size; /* as asked for, and as malloc_usable_size has it */
    uint32_t stack;             /* an id for live_heap_stack; it means nothing in another process */
    bool is_inherited;          /* it came with the fork */
    bool is_object;             /* of a language's own heap */
};

static inline struct range live_block_range(const struct live_block *block)
{
    return (struct range){block->address, block->address + block->usable_size};
}

struct live_blocks {
    ARRAY(struct live_block) list; /* by address */
};

struct live_heap {
    int memory;
    struct pagemap pagemap;
    struct probe_tables tables;
    unsigned origin_shift; /* as in its shadow_tables */
    ARRAY(struct small_leaf) small_leaves;
    struct live_blocks large;
    ARRAY(struct range) once_large;     /* where large blocks are or were, in order */
    ARRAY(struct own_mapping) mappings; /* by address */
    ARRAY(char) buffer;
};

/* False unless the process has a probe that keeps stacks, and may be read. Close it even then. */
bool live_heap_open(struct live_heap *heap, pid_t tid, struct probed_process probed);
void live_heap_close(struct live_heap *heap);

/* Replaces `blocks` by those that reach into the range, which should be a few MiB at most. */
void live_heap_find(struct live_heap *heap, struct range range, struct live_blocks *blocks);

/* Visits every block once, in no order. */
void live_heap_visit(struct live_heap *heap,
                     void (*visit)(const struct live_block *block, void *context), void *context);

/* Whether any block has ever lain on that page, or within a few pages of it. */
bool live_heap_has_used(struct live_heap *heap, struct range page);

/* The program's own anonymous mapping at an address, or NULL. */
const struct own_mapping *live_heap_mapping_at(const struct live_heap *heap, uint64_t address);

/* As raw_profile_add_stack takes it. Equal stacks have equal hashes, in any process. */
struct live_stack {
    uint64_t hash;
    const char *root;
    size_t depth;
    uint64_t frames[JOURNAL_DEPTH];
};

void live_heap_stack(struct live_heap *heap, uint32_t id, struct live_stack *stack);

/*
 * Reads the process's anonymous memory. Pages that are not there read as zeros and stay away, and
 * those that a fork shares stay shared, which they would not under process_vm_readv.
 */
void live_heap_read(struct live_heap *heap, uint64_t address, void *to, size_t size);
