/* The inputs that make up a trace: one, or the `data` and `data.N` of perf record --threads. */
#pragma once

#include "base/array.h"
#include "trace/source.h"

struct parts {
    ARRAY(struct source *) list; /* the first holds the header */
    bool is_directory;
    bool has_gap; /* some data.N is missing */
};

/* Free the parts even after a failure. */
bool parts_open(struct parts *parts, const char *path, struct error *error);
void parts_free(struct parts *parts);

uint64_t parts_hash(const struct parts *parts);
