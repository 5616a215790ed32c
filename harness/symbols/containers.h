/* A recorded process that still runs may see other files than we do. */
#pragma once

#include "base/path.h"

/* Its root, if it has one of its own and still maps `path`; else empty. */
struct path container_root(int32_t pid, const char *path);

/* Its JIT's symbol file, as it would name that itself; empty if it is in no container. */
struct path container_jit_map(int32_t pid);
