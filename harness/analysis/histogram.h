/* perf report's histogram. It counts by address first, and looks up symbols only at the end. */
#pragma once

#include "analysis/comm_log.h"
#include "analysis/filter.h"
#include "analysis/symbolizer.h"

enum sort_key {
    SORT_COMM,
    SORT_PID,
    SORT_TID,
    SORT_DSO,
    SORT_SYM,
    SORT_KEYS
};

struct histogram_options {
    bool by[SORT_KEYS];
    struct filter filter;
};

/* Only the fields that the histogram is sorted by mean anything. */
struct row {
    uint32_t attr;
    uint64_t samples, period;
    const char *comm, *dso;
    int32_t pid, tid;
    enum cpumode mode;
    const char *symbol; /* NULL if there is only the address */
    uint64_t address;
};

struct event_total {
    uint64_t samples, period; /* before filtering */
};

struct histogram;

struct histogram *histogram_new(const struct histogram_options *options);
void histogram_free(struct histogram *histogram);

/* Takes every batch. Fails at 2^32 - 1 samples. */
bool histogram_add(struct histogram *histogram, const struct batch *batch, struct error *error);

/* Ends the counting and returns the number of rows: by event, then by falling period. */
size_t histogram_finish(struct histogram *histogram, struct symbolizer *symbolizer);

struct row histogram_row(const struct histogram *histogram, size_t position);
struct event_total histogram_total(const struct histogram *histogram, uint32_t attr);
