/* Puts a profile into a result, and its files into the output folder. */
#pragma once

#include "allocators/allocator.h"
#include "profile/namer.h"
#include "results/study.h"

#define EXACT_PROFILER "exact"
#define PAGE_PROFILER "pages"
#define HOLDERS_PROFILER "holders"

/* All NULL is the largest process at its peak. */
struct profile_view {
    const char *name; /* for its files */
    const char *scope, *moment;
};

struct profile_source {
    const char *label;               /* starts its file names */
    const struct profiler *profiler; /* NULL for one of mapbench's own */
    const char *dump;                /* that profiler's, which is moved into the folder */
    const char *program;
    const struct named_profile *named;
    struct profile_view view;
    double seconds; /* that a growth took */
    bool is_of_holders;
};

/* Gives the result the user's wrappers and, from an exact `heap` or NULL, the program's own. */
void profiles_find_wrappers(const struct study *study, struct result *result,
                            const struct call_tree *heap);

bool profiles_add(struct study *study, struct result *result, const struct profile_source *source,
                  struct error *error);

/* Writes STEM.pb.gz and STEM.folded. */
bool profiles_save(const struct call_tree *tree, const char *stem, struct error *error);
