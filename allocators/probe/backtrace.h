/* The calling thread's stack. It takes no lock of the loader's, and little of that stack. */
#pragma once

#include "allocators/probe/cached_walk.h"

bool backtrace_start(void);

/* Gives frames as a journal has them, without the probe's own, and returns their number. The
 * cached walk starts at `base`, the caller's own frame. The frame at its `bound` is left out, with
 * all that follow. */
uint32_t backtrace_take(uint64_t *frames, uint32_t most, const void *base,
                        struct cached_walk *cached);
