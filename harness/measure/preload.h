/* The environment that gives a child its allocator. */
#pragma once

#include "allocators/allocator.h"
#include "base/words.h"

/* `first` and `last` are more libraries to preload, or NULL. With `profiled`, the allocator's own
 * profiler is made ready. */
void preload_settings(struct words *settings, const struct allocator *allocator, bool profiled,
                      const char *first, const char *last);

/* Whether the loader can find the allocator's library. */
bool preload_is_installed(const struct allocator *allocator);
