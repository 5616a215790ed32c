/*
 * Decides which readings are worth a census, and which census stands for the peak. A census costs
 * as much as the footprint is large, so one at every new high would cost hundreds of times that.
 */
#pragma once

#include "base/util.h"

struct level {
    uint64_t footprint_bytes; /* without the probe's own */
    uint64_t heap_bytes;
};

/* All zero but the first is ready. */
struct peaks {
    uint64_t expected_bytes; /* the peak footprint of an earlier execution, or 0 */
    struct level kept;       /* at the census that stands for the peak so far */
    uint64_t kept_cost;
    uint64_t passed_bytes; /* the highest footprint that was let pass with a heap as large */
    uint64_t paused_bytes; /* the footprint at the latest pause */
};

/* Whether a census now would be a better one of the peak. */
bool peaks_is_better(const struct peaks *peaks, struct level now);

/* Whether it would be enough of a better one to take, if nothing else calls for it. */
bool peaks_is_due(const struct peaks *peaks, struct level now);

void peaks_note_kept(struct peaks *peaks, struct level level, uint64_t cost);
void peaks_note_passed(struct peaks *peaks, struct level level);

/* Whether the probe's bar for a pause is to move after this reading, and to how high a heap. */
bool peaks_next_pause(struct peaks *peaks, struct level now, bool is_paused, uint64_t *heap_bytes);
