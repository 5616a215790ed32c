/* Takes the census of a whole tree, so that it adds up to a reading of its footprint. */
#pragma once

#include "holders/process_census.h"

/* The reading, less what is there only for the probe. */
uint64_t tree_census_footprint(const struct residents *residents, const struct footprint *reading);

/* Gives the caller one reference. */
struct census *tree_census_take(const struct census_sources *sources, struct owners *owners,
                                struct residents *residents, const struct footprint *reading);
