/* The few rows of a heap profile that a result keeps, and that compare across builds. */
#pragma once

#include "results/result.h"
#include "stacks/wrappers.h"

/* Fills in the profile's total, rankings and sites. Each ranking adds up to the total. */
void profile_summarize(struct result *result, struct profile *profile, const struct call_tree *tree,
                       struct wrappers *wrappers);

/* Adds who made copies and of whose pages, and the binaries' own data. */
void profile_summarize_pages(struct result *result, struct profile *profile,
                             const struct call_tree *tree, const struct call_tree *data,
                             struct wrappers *wrappers);

/* Only the total and the stacks, which is all that a flame graph needs. */
void profile_summarize_stacks(struct result *result, struct profile *profile,
                              const struct call_tree *tree);
