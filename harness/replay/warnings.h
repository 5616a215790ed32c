/* Tells the user whatever makes a trace's figures less than whole. */
#pragma once

#include "replay/replay.h"

/* `mismatches` may be NULL. */
void warn_about_replay(const char *path, const struct replay_totals *totals,
                       const struct mismatches *mismatches);

/* Of what a report cannot show. `shows_stacks` is false for a plain histogram. */
void warn_about_stacks(const struct replay_totals *totals, bool shows_stacks);
