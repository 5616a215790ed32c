/* perf report's histogram. It counts by address first, and looks up symbols only at the end. */
#pragma once

#include "replay/comm_log.h"
#include "replay/replay.h"
#include "report/filter.h"

struct histogram;

struct histogram *histogram_new(const struct report_options *options);
void histogram_free(struct histogram *histogram);

/* Takes every batch, and starts over when one says so. Fails at 2^32 - 1 samples. */
bool histogram_add(struct histogram *histogram, const struct batch *batch, struct error *error);

/* Takes all that is left of a replay, with notices of progress. */
bool histogram_add_all(struct histogram *histogram, struct replay *replay, struct error *error);

/* Ends the counting and returns the number of rows: by event, then by falling period. */
size_t histogram_finish(struct histogram *histogram, struct symbolizer *symbolizer);

struct row histogram_row(const struct histogram *histogram, size_t position);
struct event_total histogram_total(const struct histogram *histogram, uint32_t attr);
