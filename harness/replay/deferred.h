/*
 * Samples whose user frames are still to come. The kernel unwinds once, as the thread returns to
 * user space, for all the samples of that visit. Like perf, we locate them only then.
 */
#pragma once

#include "base/cursor.h"
#include "replay/sample.h"

struct held_sample {
    struct sample sample; /* without its thread, location and frames */
    size_t chain_at, chain_size;
};

/* The samples of one thread's visit to the kernel. */
struct visit_samples {
    int32_t tid, pid;
    uint64_t cookie;
    ARRAY(struct held_sample) list;
    ARRAY(unsigned char) chains;
};

struct deferred {
    struct table by_tid; /* of struct visit_samples */
};

struct deferred deferred_new(void);
void deferred_free(struct deferred *deferred);

/* Copies the sample and its chain. */
void deferred_hold(struct deferred *deferred, const struct sample *sample, struct cursor chain,
                   uint64_t cookie);

/* Those that wait for this event's chain, or NULL. */
struct visit_samples *deferred_completed_by(const struct deferred *deferred,
                                            const struct event *event);

/* Those whose chain was lost, as their thread moves on or ends with this event; or NULL. */
struct visit_samples *deferred_abandoned_by(const struct deferred *deferred,
                                            const struct event *event);

void deferred_forget(struct deferred *deferred, struct visit_samples *visit);
