/* How each allocator lays out its blocks, as far as that decides what it could give back. */
#pragma once

#include "allocators/allocator.h"
#include "heap/live_heap.h"
#include "process/proc.h"

struct heap_layout {
    /*
     * Blocks of all sizes lie in a row. By itself it gives back only what is above the last, so
     * each gap is kept by the block that ends it, until the program asks for a trim.
     */
    bool is_contiguous;
    /* Whether it has the whole of an anonymous region that nobody else is known to have mapped. */
    bool (*owns)(const struct region *region);
    /* The block with its header and its rounding. */
    struct range (*extent_of)(const struct live_block *block);
    /* What cannot be given back while the block lives, beside the pages that it lies on. */
    struct range (*slab_of)(const struct live_block *block);
    /* The length of the extent that a block of this size would get. */
    uint64_t (*cost_of)(uint64_t size);
};

const struct heap_layout *heap_layout_of(const struct allocator *allocator);

static inline struct range heap_layout_extent(const struct heap_layout *layout,
                                              const struct live_block *block)
{
    return block->is_object ? live_block_range(block) : layout->extent_of(block);
}
