/*
 * Finds the blocks that could share another's memory. Beside plain copies, those are blocks that
 * differ only in a reference count, or in pointers to blocks that are equal in turn. A block of
 * zeros repeats nothing: it is waiting to be written.
 */
#pragma once

#include "savings/block_index.h"

/* Sets the flags of each block. */
void duplicates_mark(struct block_index *index);
