/* The proof beside a saving: that samples still land on the same comm, DSO and offset. */
#pragma once

#include "analysis/replay.h"

/* Folds the thread's identity and name, or a location, into a running hash. */
uint64_t attribution_mix_thread(uint64_t hash, const struct thread *thread);
uint64_t attribution_mix_location(uint64_t hash, struct location location);

/* Replays a file under both strategies side by side, and counts the samples that differ. */
bool attribution_compare(const char *path, const struct strategy *reference,
                         const struct strategy *other, uint64_t *differing, struct error *error);
