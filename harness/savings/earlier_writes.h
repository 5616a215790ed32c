/*
 * A program may clear its blocks before it frees the first, and so before the survey. What the
 * probe saw in a sample of them, soon after they were allocated, shows that they were in use.
 */
#pragma once

#include "savings/block_index.h"

/* Counts such writes in the survey's groups, and in their fields. The blocks must be tallied. */
void earlier_writes_add(const struct block_index *index, struct live_heap *heap);
