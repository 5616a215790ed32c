/* The environment that gives a child its allocator. */
#pragma once

#include "allocators/allocator.h"
#include "base/choices.h"
#include "base/words.h"

/* `first` and `last` are more libraries to preload, or NULL. With `profiled`, the allocator's own
 * profiler is made ready. */
void preload_settings(struct words *settings, const struct allocator *allocator, bool profiled,
                      const char *first, const char *last);

/* Whether the loader can find the allocator's library. */
bool preload_is_installed(const struct allocator *allocator);

/* Drops the allocators that are not installed, with a note; with `insists`, that is an error. */
bool preload_keep_installed(struct choices *allocators, bool insists, struct error *error);
