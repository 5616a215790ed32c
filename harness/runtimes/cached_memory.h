/* Another process's memory, read a block at a time, since a runtime's records lie in rows. */
#pragma once

#include "base/util.h"

enum {
    CACHED_BLOCK_BYTES = 2048 /* it divides a page */
};

/* All but `fd` starts as zero. */
struct cached_memory {
    int fd;
    uint64_t block_address;
    char block[CACHED_BLOCK_BYTES];
};

/* What cannot be read gives zeros. */
void cached_memory_read(struct cached_memory *memory, uint64_t address, void *to, size_t size);

/* An unsigned integer of that many bytes, on a little-endian machine. */
uint64_t cached_memory_number(struct cached_memory *memory, uint64_t address, size_t size);
