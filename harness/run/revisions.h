/* The same commands at several commits: all of them, or as few as find the first that grew. */
#pragma once

#include "run/runner.h"

/* Whether `after` has grown that much. The answer is unasked if the two do not compare. */
typedef bool growth_judge(struct result *before, struct result *after, double percent,
                          enum answer *answer, struct error *error);

struct revisions_request {
    struct words commits; /* oldest first */
    const char *build;    /* or NULL */
    bool is_range;        /* so commits between its ends may fail to build */
    bool bisects;
    double percent; /* of growth over the first commit */
    growth_judge *judge;
};

/* Results end up in the order of the commits, each compared with that of the commit before. */
bool revisions_measure(struct runner *runner, const struct revisions_request *request,
                       struct error *error);
