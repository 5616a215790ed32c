/* File names, passed by value. */
#pragma once

#include "base/util.h"

#include <limits.h>

struct path {
    char text[PATH_MAX + 1];
};

/* One that is too long is cut to PATH_MAX bytes, which every system call refuses as too long. */
struct path path_of(const char *format, ...) PRINTF_LIKE(1, 2);

/* The folder that holds `path`; "." for a bare name. */
struct path path_parent(const char *path);

/* A file name that is safe anywhere, from the first 100 bytes of any text. */
struct path path_safe_name(const char *text);

/* Relative to the working folder if it lies below that, so that results say less of a machine. */
struct path path_from_here(const char *path);
