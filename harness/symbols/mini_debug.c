#include "symbols/mini_debug.h"

#include "base/file.h"

#include <lzma.h>

#define LIMIT_BYTES (256 * MIB)

static bool unpack(const Elf_Data *packed, int fd)
{
    lzma_stream stream = LZMA_STREAM_INIT;
    lzma_ret status = lzma_stream_decoder(&stream, LIMIT_BYTES, 0);
    stream.next_in = packed->d_buf;
    stream.avail_in = packed->d_size;
    while (status == LZMA_OK && stream.total_out <= LIMIT_BYTES) {
        uint8_t block[16384];
        stream.next_out = block;
        stream.avail_out = sizeof block;
        status = lzma_code(&stream, LZMA_FINISH);
        if (!file_write_all(fd, block, sizeof block - stream.avail_out))
            status = LZMA_MEM_ERROR;
    }
    lzma_end(&stream);
    return status == LZMA_STREAM_END;
}

bool mini_debug_open(const struct elf_file *binary, struct elf_file *inner)
{
    struct elf_section section = elf_file_section_named(binary, ".gnu_debugdata");
    const Elf_Data *packed = elf_section_data(&section);
    struct error ignored;
    int fd = packed ? file_open_in_memory(&ignored) : -1;
    if (fd >= 0 && unpack(packed, fd))
        return elf_file_adopt(inner, fd);
    file_close(fd);
    return false;
}
