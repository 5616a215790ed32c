/* mapbench's side of the pause that a process makes before its heap shrinks from a high. */
#pragma once

#include "allocators/probe/ledger.h"

struct pauses {
    struct ledger *ledger; /* NULL without a probe; then nothing ever waits */
    uint32_t noticed;
};

/* Whether a process waits for a reading. */
bool pauses_notice(struct pauses *pauses);

/* Whether one that was noticed still waits. */
bool pauses_are_open(const struct pauses *pauses);

/* After any reading: lets those go on that were noticed. */
void pauses_end(struct pauses *pauses, uint64_t footprint_bytes);

/* The next is to come once the tree's heap has been this high; never, for UINT64_MAX. */
void pauses_expect(struct pauses *pauses, uint64_t heap_bytes);

/* Of the whole tree, now. */
uint64_t pauses_heap_bytes(const struct pauses *pauses);
