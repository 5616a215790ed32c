/* Files, lines and inlined functions, from a binary's DWARF or its separate debug file. */
#pragma once

#include "base/path.h"
#include "symbols/elf_file.h"

#include <elfutils/libdw.h>

struct source_lines;

/* The texts last as long as the source_lines, and are NULL if unknown. */
struct source_place {
    const char *function;      /* maybe mangled */
    const char *folder, *file; /* a file that is not absolute lies under the folder */
    uint32_t line;
};

/* Its file, with the folder if it needs that. */
static inline struct path source_place_path(const struct source_place *place)
{
    return *place->file == '/' || !place->folder ? path_of("%s", place->file)
                                                 : path_of("%s/%s", place->folder, place->file);
}

enum {
    INLINE_DEPTH_MAX = 64
};

/*
 * NULL if there is no debug information, in the file or on a server that DEBUGINFOD_URLS names.
 * What it shares with other files is looked for under `root`, which may be NULL.
 */
struct source_lines *source_lines_open(const struct elf_file *file, const char *root);
void source_lines_close(struct source_lines *lines);

/* Gives the function at a link-time address, then each that is inlined there, and their number. */
size_t source_lines_find(struct source_lines *lines, uint64_t address,
                         struct source_place places[INLINE_DEPTH_MAX]);

/* The same functions, as their entries. */
size_t source_lines_functions(struct source_lines *lines, uint64_t address,
                              Dwarf_Die functions[INLINE_DEPTH_MAX]);
