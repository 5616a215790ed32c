/* The heap of `perf report --stdio`: a census times the sizes of perf's structures. */
#pragma once

#include "analysis/census.h"

enum perf_generation {
    PERF_6_1,
    PERF_6_12,
    PERF_GENERATIONS
};

enum cost {
    COST_INHERITED_MAPS,
    COST_OWN_MAPS,
    COST_THREADS,
    COST_DSOS,
    COST_SYMBOLS,
    COST_HISTOGRAM,
    COST_QUEUE,
    COSTS,
};

extern const char *const perf_generation_names[PERF_GENERATIONS];
extern const char *const cost_names[COSTS];

struct forecast {
    uint64_t bytes[COSTS]; /* requested from malloc */
    uint64_t total;
};

struct forecast forecast_for(const struct census *census, enum perf_generation generation);

/* The nearer of the two to a version such as "6.1.195". */
enum perf_generation perf_generation_of(const char *version);
