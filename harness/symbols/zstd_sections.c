#include "symbols/zstd_sections.h"

#include "base/file.h"
#include "base/heap.h"

#include <fcntl.h>
#include <sys/sendfile.h>
#include <unistd.h>
#include <zstd.h>

enum {
    COMPRESSED_BY_ZSTD = 2
};

#define UNPACKED_BYTES_MAX GIB

static int copy_of(int fd)
{
    struct error ignored;
    int copy = file_open_scratch(&ignored);
    for (off_t at = 0; copy >= 0 && sendfile(copy, fd, &at, GIB) > 0;)
        ;
    return copy;
}

/* Appends its bytes, and points its header at them. */
static void unpack(int copy, const struct elf_file *file, const struct elf_section *section,
                   const GElf_Chdr *packing)
{
    const Elf_Data *packed = elf_rawdata(section->handle, NULL);
    if (!packed || packed->d_size < sizeof *packing || packing->ch_size > UNPACKED_BYTES_MAX)
        return;
    GElf_Shdr header = section->header;
    header.sh_flags &= ~(uint64_t)SHF_COMPRESSED;
    header.sh_offset = round_up((uint64_t)lseek(copy, 0, SEEK_END), sizeof(uint64_t));
    header.sh_size = packing->ch_size;
    void *bytes = heap_alloc(HEAP_SYMBOLS, header.sh_size + 1);
    if (ZSTD_decompress(bytes, header.sh_size, (const char *)packed->d_buf + sizeof *packing,
                        packed->d_size - sizeof *packing) == header.sh_size &&
        lseek(copy, (off_t)header.sh_offset, SEEK_SET) >= 0 &&
        file_write_all(copy, bytes, header.sh_size) &&
        lseek(copy, (off_t)(file->header.e_shoff + elf_ndxscn(section->handle) * sizeof header),
              SEEK_SET) >= 0)
        file_write_all(copy, &header, sizeof header);
    heap_free(HEAP_SYMBOLS, bytes, header.sh_size + 1);
}

int zstd_sections_unpack(const struct elf_file *file)
{
    int copy = -1;
    GElf_Chdr packing;
    bool is_native = file->header.e_ident[EI_CLASS] == ELFCLASS64 &&
                     file->header.e_ident[EI_DATA] == ELFDATA2LSB;
    for (struct elf_section section = {0}; is_native && elf_file_next_section(file, &section);)
        if (section.header.sh_flags & SHF_COMPRESSED && gelf_getchdr(section.handle, &packing) &&
            packing.ch_type == COMPRESSED_BY_ZSTD && (copy >= 0 || (copy = copy_of(file->fd)) >= 0))
            unpack(copy, file, &section, &packing);
    return copy >= 0 ? copy : fcntl(file->fd, F_DUPFD_CLOEXEC, 0);
}
