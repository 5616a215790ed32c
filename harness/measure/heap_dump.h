/* Checks a heap profile before anyone draws conclusions from it. */
#pragma once

#include "allocators/allocator.h"

/*
 * Fails unless the dump is whole and, if its profiler is exact, holds `peak_bytes` within 2%; it
 * may also lack the `unprofiled_bytes` from before the profiler started. Gives the total that an
 * exact dump states, or 0.
 */
bool heap_dump_check(const char *path, const struct profiler *profiler, uint64_t peak_bytes,
                     uint64_t unprofiled_bytes, uint64_t *total_bytes, struct error *error);
