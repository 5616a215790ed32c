/* The proof beside a saving: that samples and their frames still land on the same comm, DSO and
 * offset. */
#pragma once

#include "replay/replay.h"

/* Folds the thread's identity and name, or a location, into a running hash. */
uint64_t attribution_mix_thread(uint64_t hash, const struct thread *thread);
uint64_t attribution_mix_location(uint64_t hash, struct location location);

/* Folds in both, and the location of every frame. */
uint64_t attribution_mix_sample(uint64_t hash, const struct sample *sample);

struct comparison {
    uint64_t differing;
    char first[700]; /* the first sample that differs, with both answers */
};

/* Replays a file under both strategies side by side. */
bool attribution_compare(const char *path, const struct strategy *reference,
                         const struct strategy *other, struct comparison *comparison,
                         struct error *error);
