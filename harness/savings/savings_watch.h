/* Watches one execution, surveys it at its peak, and then follows some of the duplicates. */
#pragma once

#include "holders/holder_watch.h"
#include "savings/survey.h"

struct savings_watch;

/*
 * A survey costs several readings of the whole heap, so none is taken well below
 * `expected_peak_bytes`. With 0 there, every high is surveyed.
 */
struct savings_watch *savings_watch_new(uint64_t expected_peak_bytes);
void savings_watch_free(struct savings_watch *watch);

/* The execution needs both: a holder_watch with this in its plan, and the observer. */
void savings_watch_plan(struct savings_watch *watch, struct holder_plan *plan);
struct observer savings_watch_observer(struct savings_watch *watch);

/* NULL if the execution never came near enough to the peak. */
const struct survey *savings_watch_survey(const struct savings_watch *watch);
