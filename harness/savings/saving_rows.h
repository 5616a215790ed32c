/* Gives a survey its names, and makes a row of each remedy at each site. */
#pragma once

#include "heap/layouts.h"
#include "holders/holder_watch.h"
#include "profile/namer.h"
#include "results/result.h"
#include "savings/survey.h"

struct saving_sources {
    const struct survey *survey;
    const struct holder_watch *holders; /* of its execution */
    const struct heap_layout *layout;
    struct namer *namer;
    const char *root; /* as namer_name takes it */
    const struct words *wrappers;
};

/* Fills the result's savings. `profile` gets the same bytes by stack, under each kind's heading. */
void saving_rows_list(struct result *result, const struct saving_sources *sources,
                      struct raw_profile *profile);
