/* The probe's counting, and its link to the ledger. */
#pragma once

#include "base/util.h"

/* `block` may be NULL, and is returned. `replaced` is the size of a block that it took
 * over from. */
void *tally_allocated(void *block, size_t size, size_t replaced);

void tally_freed(size_t size);

/* Proves the allocator, given the malloc and free behind the probe's, and joins the ledger. */
void tally_start(void *(*next_malloc)(size_t), void (*next_free)(void *));
