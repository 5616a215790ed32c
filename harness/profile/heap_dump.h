/* Reads the dumps of gperftools and jemalloc, and checks them before anyone draws conclusions. */
#pragma once

#include "allocators/allocator.h"
#include "profile/raw_profile.h"

/*
 * Fails unless the dump is whole and, if its profiler is exact, holds `peak_bytes` within 2%; it
 * may also lack the `unprofiled_bytes` from before the profiler started. Free the profile even
 * after a failure.
 */
bool heap_dump_read(struct raw_profile *profile, const char *path, const struct profiler *profiler,
                    uint64_t peak_bytes, uint64_t unprofiled_bytes, struct error *error);
