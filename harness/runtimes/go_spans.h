/* How much of a Go process's sampled objects, and of its goroutines' stacks, is in memory. */
#pragma once

#include "runtimes/go_program.h"

/* A process that is still, and whose program has its fields. */
struct go_process {
    struct go_program *program;
    int memory;
    uint64_t bias;
};

/* A bucket of the heap profile: one stack and one size. */
struct bucket_presence {
    uint64_t bucket, size;
    uint64_t sampled_bytes, resident_bytes; /* of its samples that are not yet freed */
};

/* Adds up the last two, in a table of those by bucket. */
void go_measure_samples(struct go_process go, const struct resident_process *resident,
                        struct table *buckets);

/* Charges each live goroutine's stack to the `go` statement that started it. */
void go_add_stacks(struct adaptation *adaptation, struct go_process go,
                   struct runtime_process process, struct object_heap *heap);
