#pragma once

#include "base/file.h"
#include "base/heap.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* Like assert, which NDEBUG would remove. */
#define require(condition) \
    ((condition) ? (void)0 : (fprintf(stderr, "not true: %s\n", #condition), abort()))

/* The parsers read files. */
static inline int file_holding(const uint8_t *data, size_t size)
{
    int fd = memfd_create("input", MFD_CLOEXEC);
    require(fd >= 0 && file_write_all(fd, data, size));
    return fd;
}
