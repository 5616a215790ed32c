#pragma once

#include "base/path.h"
#include "base/util.h"

struct demangled {
    size_t length;
    char text[4096];
};

/*
 * The name as perf prints it: C++ without parameters or return type, Rust without its hash.
 * Returns `name` itself if it is not mangled, or would not fit in `buffer`.
 */
const char *demangle(const char *name, struct demangled *buffer);

/* From now on, C++ names keep their parameters and return type, as in builds of perf that demangle
 * through libstdc++. */
void demangle_keep_parameters(bool keeps);

/* Demangled, and without what a compiler adds, which differs from build to build. */
struct path plain_function_name(const char *name);
