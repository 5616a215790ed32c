/* Takes the marks that marks.h describes. */
#pragma once

#include "allocators/probe/state.h"

/* Call the first with the lock held, and the second without. */
void samples_note_allocated(const void *block, size_t size);
void samples_note_freeing(const void *block);
