/* Finds the file that holds something's symbols, where perf would look, and loads them. */
#pragma once

#include "symbols/elf_file.h"
#include "symbols/image.h"

struct symbol_options {
    const char *symfs;    /* a folder to look under instead of /, or NULL */
    const char *kallsyms; /* a file to use instead of the running kernel's, or NULL */
    bool disabled;
    bool as_perf; /* only what perf would find too */
};

/* What libelf and libdw take from the heap when they read a file whole. */
struct file_sizes {
    uint64_t table_bytes;          /* symbols and their names */
    uint64_t unpacked_dwarf_bytes; /* of the compressed sections */
    uint64_t dwarf_bytes;          /* of .debug_info, unpacked */
};

struct loaded {
    struct symtab symtab;
    struct file_sizes file;
    bool mismatched; /* there are no symbols because what is here is not what was recorded */
};

/* With `wanted`, the table is right for those offsets alone, and much smaller. */
struct loaded sources_load(const struct symbol_options *options, const struct image *image,
                           const struct keys *wanted);

/* These give the file that has the image's code, or its DWARF. It is closed if there is none. */
struct elf_file sources_open_code(const struct symbol_options *options, const struct image *image);
struct elf_file sources_open_dwarf(const struct symbol_options *options, const struct image *image);

/* The id of the file at `path` now, and its size. Both are 0 if it is not there. */
struct build_id sources_file_build_id(const struct symbol_options *options, const char *path,
                                      uint64_t *file_size);
