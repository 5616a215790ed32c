/* One image's code and debug information, by file offset. */
#pragma once

#include "symbols/source_lines.h"
#include "symbols/sources.h"

struct binary {
    struct elf_file code; /* closed if the image is no ELF file, or is not here */
    ARRAY(GElf_Phdr) segments;
    const struct symbol_options *options;
    struct image image;
    bool has_sought_lines;
    struct source_lines *lines;
};

/* Borrows the options, and the image's texts. */
struct binary *binary_open(const struct symbol_options *options, const struct image *image);
void binary_close(struct binary *binary);

/* These give NO_ADDRESS for what is in no loaded segment. */
#define NO_ADDRESS UINT64_MAX
uint64_t binary_link_address(const struct binary *binary, uint64_t offset);
uint64_t binary_file_offset(const struct binary *binary, uint64_t link_address);

/* The file offset at a distance from where the binary is loaded. */
uint64_t binary_offset_at(const struct binary *binary, uint64_t distance);

/* Its debug information, found at the first call; or NULL. */
struct source_lines *binary_lines(struct binary *binary);

/* The function there, then each that is inlined into it. Returns their number, or 0. */
size_t binary_find_lines(struct binary *binary, uint64_t offset,
                         struct source_place places[INLINE_DEPTH_MAX]);

bool binary_is_stripped(struct binary *binary);
