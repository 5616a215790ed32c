#include "runtimes/cached_memory.h"

#include "base/file.h"

#include <string.h>

void cached_memory_read(struct cached_memory *memory, uint64_t address, void *to, size_t size)
{
    for (size_t done = 0, length; done < size; done += length) {
        uint64_t into = (address + done) % CACHED_BLOCK_BYTES, block = address + done - into;
        if (block != memory->block_address &&
            file_read_at(memory->fd, memory->block, CACHED_BLOCK_BYTES, block) !=
                CACHED_BLOCK_BYTES)
            memset(memory->block, 0, CACHED_BLOCK_BYTES);
        memory->block_address = block;
        length = MIN(size - done, CACHED_BLOCK_BYTES - into);
        memcpy((char *)to + done, memory->block + into, length);
    }
}

uint64_t cached_memory_number(struct cached_memory *memory, uint64_t address, size_t size)
{
    uint64_t number = 0;
    cached_memory_read(memory, address, &number, MIN(size, sizeof number));
    return number;
}
