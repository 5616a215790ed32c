/* Runs seeded random histories through a strategy, and shrinks one that fails. */
#pragma once

#include "bench/naive.h"

#define VERIFY_DEFAULT_HISTORIES 200

struct counterexample {
    struct verdict verdict; /* without a fault if all histories passed */
    struct history history; /* no event can be taken out of it without the fault going too */
};

/* Each history runs in a child process, so a crash or an endless loop is one more fault. */
bool verify_strategy(const struct strategy *strategy, uint64_t first_seed, uint64_t histories,
                     struct counterexample *found, struct error *error);

/* The same, as a proof: a fault is a broken measurement. */
bool verify_before_measuring(const struct strategy *strategy, struct error *error);

/* As a perf.data that stock perf reads. */
bool verify_save(const struct history *history, const char *path, struct error *error);
