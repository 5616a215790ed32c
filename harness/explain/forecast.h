/* The heap of `perf report --stdio`: a census times the sizes of perf's structures. */
#pragma once

#include "explain/census.h"

enum perf_generation {
    PERF_6_1,
    PERF_6_12,
    PERF_7_3,
    PERF_PATCHED, /* 7.3 with the series in patches/ */
    PERF_GENERATIONS
};

enum cost {
    COST_INHERITED_MAPS,
    COST_OWN_MAPS,
    COST_THREADS,
    COST_DSOS,
    COST_SYMBOLS,
    COST_BUFFERS,
    COST_HISTOGRAM,
    COST_CALLER_ROWS,
    COST_CALL_GRAPHS,
    COST_QUEUE,
    COSTS,
};

extern const char *const perf_generation_names[PERF_GENERATIONS];
extern const char *const cost_names[COSTS];

struct forecast {
    uint64_t bytes[COSTS]; /* requested from malloc */
    uint64_t total;
    const char *missing; /* a part that cannot be predicted, or NULL */
    bool has_verdict;    /* unless that part may be the largest */
};

/* What perf report is run on, and how. */
struct perf_use {
    enum perf_generation generation;
    enum view view;
    bool without_inlines, on_slim_trace, sorts_by_symbol;
};

struct forecast forecast_for(const struct census *census, struct perf_use use);

/* The nearest to a version such as "6.1.195"; the newest for "". */
enum perf_generation perf_generation_of(const char *version);
