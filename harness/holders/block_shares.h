/* Divides an allocator's pages among the blocks that live on them. It reads nothing. */
#pragma once

#include "heap/layouts.h"
#include "holders/census.h"

/* What the blocks of one stack hold. */
struct stack_share {
    struct held blocks, objects, overhead, free;
};

/* Of one process. All zero but the first two is ready. */
struct block_shares {
    const struct heap_layout *layout;
    uint64_t page_bytes;
    ARRAY(struct stack_share) stacks; /* by id */
    struct held unkept;               /* free memory that no block keeps */
    struct held gap;                  /* since the last block, if blocks lie in a row */
    uint64_t last_counted;            /* the address of a block */
};

void block_shares_free(struct block_shares *shares);

struct shared_page {
    uint64_t address;
    double weight;                   /* the fraction of it to charge */
    const struct live_block *blocks; /* those that lie on it, by address */
    size_t count;
    const struct live_block *keeper; /* one whose slab it is part of, or NULL */
};

/* Give the pages of a region in order, and then end it. */
void block_shares_add(struct block_shares *shares, const struct shared_page *page);

/* In place of adding a page that a relative is charged for. Its blocks still pin the gap below. */
void block_shares_skip(struct block_shares *shares, const struct shared_page *page);

/* `can_shrink` is whether the allocator can give back what lies above the last block. */
void block_shares_end_region(struct block_shares *shares, bool can_shrink);
