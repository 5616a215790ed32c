/* What the probe keeps of a language's runtime, for mapbench to read. */
#pragma once

#include "allocators/runtimes/places.h"

/* In the ledger, for all processes of one runtime. */
struct runtime_report {
    char trouble[200]; /* why one could not be adapted, or "" */
};

#define SAMPLE_BYTES (64 * KIB) /* the mean distance between samples, where we choose it */

/* Estimates from the samples of one stack. */
struct sampled {
    struct sampled_amount {
        double bytes, count;
    } settled, fresh; /* those that outlived a collection, and those that have not met one */
    double dead_bytes;
};

enum {
    SAMPLED_HEAPS = 64, /* in one process: node has one for each worker thread */
    SAMPLED_STACKS = 1 << 19
};

struct runtime_tables {
    uint32_t runtime;                     /* RUNTIME_NONE until it is adapted */
    bool misses_objects;                  /* so the rest of its heap may not be free */
    uint32_t sampled_stacks;              /* no later one has samples */
    struct sampled *heaps[SAMPLED_HEAPS]; /* each by the id of a stack; or NULL */
    uint64_t heap_start, heap_end;        /* the JVM's */
    struct {
        uint64_t version;     /* Py_Version */
        int64_t state_offset; /* from a thread pointer to that of the PyThreadState, or of NULL */
        uint64_t code_deaths; /* while this stays, an instruction's address means one place */
    } python;
};

static inline void sampled_add(struct sampled_amount *sum, struct sampled_amount more)
{
    sum->bytes += more.bytes;
    sum->count += more.count;
}
