#include "symbols/binary.h"

struct binary *binary_open(const struct symbol_options *options, const struct image *image)
{
    struct binary *binary = heap_new(HEAP_SYMBOLS, struct binary);
    *binary =
        (struct binary){sources_open_code(options, image), .options = options, .image = *image};
    GElf_Phdr segment;
    for (int i = 0; binary->code.elf && gelf_getphdr(binary->code.elf, i, &segment); i++)
        if (segment.p_type == PT_LOAD)
            *array_push(HEAP_SYMBOLS, &binary->segments) = segment;
    return binary;
}

void binary_close(struct binary *binary)
{
    if (!binary)
        return;
    array_free(HEAP_SYMBOLS, &binary->segments);
    source_lines_close(binary->lines);
    elf_file_close(&binary->code);
    heap_free(HEAP_SYMBOLS, binary, sizeof *binary);
}

uint64_t binary_link_address(const struct binary *binary, uint64_t offset)
{
    array_for_each(const GElf_Phdr, segment, &binary->segments) {
        if (offset - segment->p_offset < segment->p_filesz)
            return offset - segment->p_offset + segment->p_vaddr;
    }
    return NO_ADDRESS;
}

uint64_t binary_file_offset(const struct binary *binary, uint64_t link_address)
{
    array_for_each(const GElf_Phdr, segment, &binary->segments) {
        if (link_address - segment->p_vaddr < segment->p_filesz)
            return link_address - segment->p_vaddr + segment->p_offset;
    }
    return NO_ADDRESS;
}

uint64_t binary_offset_at(const struct binary *binary, uint64_t distance)
{
    const GElf_Phdr *first = binary->segments.items;
    return first ? binary_file_offset(binary, distance + first->p_vaddr - first->p_offset)
                 : NO_ADDRESS;
}

struct source_lines *binary_lines(struct binary *binary)
{
    if (!binary->has_sought_lines && binary->code.elf) {
        struct elf_file dwarf = sources_open_dwarf(binary->options, &binary->image);
        binary->lines =
            source_lines_open(dwarf.elf ? &dwarf : &binary->code, binary->options->symfs);
        elf_file_close(&dwarf);
    }
    binary->has_sought_lines = true;
    return binary->lines;
}

size_t binary_find_lines(struct binary *binary, uint64_t offset,
                         struct source_place places[INLINE_DEPTH_MAX])
{
    uint64_t address = binary_link_address(binary, offset);
    return address != NO_ADDRESS && binary_lines(binary)
               ? source_lines_find(binary->lines, address, places)
               : 0;
}

bool binary_is_stripped(struct binary *binary)
{
    return !binary_lines(binary) && !elf_file_section_of_type(&binary->code, SHT_SYMTAB).handle;
}
