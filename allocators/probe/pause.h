/*
 * Freeing a block seldom lowers the footprint, so by the time that drops, those who held it are
 * gone. A process whose heap starts to shrink from a high therefore waits for mapbench to look.
 */
#pragma once

#include "allocators/probe/state.h"

extern uint64_t object_bytes; /* in a runtime's own arenas; they count as heap here */

/* Whether the heap, which is about to go from `live` down by `size`, is leaving a high. */
bool pause_is_due(uint64_t live, uint64_t size);

/* Call it without the lock. */
void pause_for_reading(void);
