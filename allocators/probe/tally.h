/* The probe's counting, beside the tally that allocators/interpose/interpose.h asks for. */
#pragma once

#include "allocators/probe/state.h"

extern PER_THREAD uint64_t calls_while_busy;
extern uint64_t unprofiled_bytes; /* held before the allocator's profiler started */

/* Gives up if the allocator's own count shows blocks that never passed the probe. */
void tally_check(void);
