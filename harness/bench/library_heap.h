/* Brings what libelf, libzstd, zlib and libc allocate into the count of base/heap. */
#pragma once

#include "allocators/allocator.h"

/* Proves the allocator, then starts the count from zero. */
bool library_heap_start(const struct allocator *allocator, struct error *error);

/* Only starts the count from zero, under whatever allocator there is. */
void library_heap_count(void);

/* While paused, new library blocks go uncounted. */
void library_heap_pause(bool paused);

/* Fails if a block was missed. */
bool library_heap_stop(struct error *error);
