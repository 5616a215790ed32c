/* Adds each block of a process to its group and its shape. It decides nothing by site. */
#pragma once

#include "heap/layouts.h"
#include "savings/later_writes.h"

/* The end of a block that seems never to have been written. It may be empty. */
struct range block_tail(const struct block_index *index, const struct indexed_block *block);

/*
 * The duplicates must be marked. Only the bytes in `unclaimed` can be saved: the pages that are in
 * memory, and that no other process has alike.
 */
void block_tally(const struct block_index *index, const struct heap_layout *layout,
                 const struct range_set *unclaimed, struct later_writes *writes);
