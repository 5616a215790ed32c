/* From a runtime's samples to its live objects and its garbage. */
#pragma once

#include "runtimes/runtime.h"

struct stack_samples {
    uint32_t owner; /* a reference */
    struct sampled sampled;
};

/* Those of one process. All zero is none. */
struct samples {
    ARRAY(struct stack_samples) stacks;
};

/*
 * Only a collection tells which objects live. Of a stack's newer ones, as large a share is taken to
 * live as has so far of its older ones, or if it has none, of those that share most of its
 * innermost calls. The rest are garbage. Without such kin they are left unjudged. This empties
 * `samples`.
 */
void samples_move(struct samples *samples, const struct owners *owners, struct object_heap *heap);

/* Adds those that the process's probe has taken, and the label of the rest, unless it misses any.
 */
void samples_add_probed(struct object_heap *heap, struct runtime_process process, const char *rest);
