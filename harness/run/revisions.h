/* The same commands at several commits: all of them, or as few as find the first that grew. */
#pragma once

#include "run/runner.h"

struct revisions_request {
    struct words commits; /* oldest first */
    const char *build;    /* or NULL */
    bool is_range;        /* so commits between its ends may fail to build */
    bool bisects;
    double percent; /* of growth over the first commit */
};

/* Results end up in the order of the commits, each compared with that of the commit before. */
bool revisions_measure(struct runner *runner, const struct revisions_request *request,
                       struct error *error);
