/*
 * Follows a sample of the duplicates, to see how many are written afterwards. A block is looked at
 * only while it lives, so what its destructor writes does not count.
 */
#pragma once

#include "base/random.h"
#include "savings/block_index.h"

/* Of one process. All zero is empty. */
struct later_writes {
    ARRAY(struct followed_block) list;
    struct random random;
};

void later_writes_free(struct later_writes *writes);

/* Follows a repeat with a chance that goes by its share of the footprint. */
void later_writes_offer(struct later_writes *writes, const struct block_index *index,
                        const struct indexed_block *block);

/* Counts those that have changed in their groups, and follows them no further. */
void later_writes_look(struct later_writes *writes, struct survey *survey, struct live_heap *heap);
