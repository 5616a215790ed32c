/*
 * A survey shows one moment, and a later write can prove a claim wrong: a copy comes to differ, a
 * tail is filled, a field gets its value. So a sample of each is read again until the process ends,
 * and the probe takes a last look at each block of it that is freed.
 */
#pragma once

#include "base/random.h"
#include "savings/block_index.h"

/* Of one process. All zero is empty. */
struct later_writes {
    ARRAY(struct followed_range) list;
    ARRAY(uint8_t) marks; /* at the survey */
    struct random random;
    struct last_samples *last; /* the ledger's; NULL if the probe is not to be asked */
    int32_t own_pid;
};

/* Withdraws all that the probes were asked for. The tree must be still. */
void later_writes_restart(struct last_samples *last);

void later_writes_free(struct later_writes *writes);

/* Each may take what it is offered into the sample. */
void later_writes_offer_copy(struct later_writes *writes, const struct block_index *index,
                             const struct indexed_block *block);
void later_writes_offer_tail(struct later_writes *writes, const struct block_index *index,
                             const struct indexed_block *block, struct range tail);
void later_writes_offer_fields(struct later_writes *writes, const struct block_index *index,
                               const struct indexed_block *block, struct range asked);

/*
 * Counts what has been written in the survey's groups, and adds new values to their fields.
 * `heap` is NULL once the process is gone.
 */
void later_writes_look(struct later_writes *writes, struct survey *survey, struct live_heap *heap);
