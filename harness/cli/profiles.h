/* Where heap profiles go in an output folder, and how results point to them. */
#pragma once

#include "allocators/allocator.h"
#include "cli/resources.h"

/* A file name that is safe anywhere, from any text. */
struct path safe_file_name(const char *text);

/* Creates the folder for profiles, and returns the path for this one. */
struct path profile_path(const char *folder, const char *label, const struct profiler *profiler);

/* `total_bytes` is 0 for a sampled profile. The script later adds the functions. */
void result_add_profile(json_t *result, const struct profiler *profiler, const char *dump,
                        const char *program, uint64_t total_bytes);

/* Dies, naming the package, unless the profiler's pprof is installed. */
void require_pprof(const struct profiler *profiler);
