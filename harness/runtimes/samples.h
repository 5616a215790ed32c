/* From a runtime's samples to its live objects and its garbage. */
#pragma once

#include "runtimes/runtime.h"

/*
 * Only a collection tells which objects live. Of a stack's newer ones, as large a share is taken to
 * live as has so far of its older ones; the rest are garbage.
 */
struct sampled_amount samples_live(const struct sampled *samples);

/* Takes over the reference to `owner`. */
void samples_add(struct object_heap *heap, uint32_t owner, const struct sampled *samples);

/* Adds those that the process's probe has taken. */
void samples_add_probed(struct object_heap *heap, struct runtime_process process);
