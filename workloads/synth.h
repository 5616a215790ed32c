/* Writes synthetic traces. The same request always gives the same bytes. */
#pragma once

#include "base/output.h"
#include "workloads/shapes.h"

#include <stdio.h>

#define SYNTH_DEFAULT_SEED 1
#define SYNTH_FORKS_MAX 100000000
#define SYNTH_DEFAULT_DEPTH 12
#define SYNTH_DEPTH_MAX 4000
#define SYNTH_MAPS_MAX 1000000
#define SYNTH_SAMPLES_MAX 1000000000

struct synth_request {
    const struct shape *shape;
    struct shape_size size; /* met exactly; there must be a map */
    uint64_t seed;
    unsigned depth; /* of call chains, at most, if the shape's own is not to be used */
    bool is_nested; /* instead of the shape's steps, each child forks the next */
    bool pipe_mode;
    bool publishes_jit_maps;
};

/* Also writes PATH.symfs and PATH.kallsyms. */
bool synth_write(const struct synth_request *request, const char *path, struct error *error);

/* In pipe mode, and without symbols. Write errors stay in the FILE. */
void synth_stream(const struct synth_request *request, FILE *file);

/* What synth_write puts in PATH.kallsyms. */
extern const struct output_kind synthetic_kallsyms;
