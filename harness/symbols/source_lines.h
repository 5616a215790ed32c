/* Files, lines and inlined functions, from a binary's DWARF or its separate debug file. */
#pragma once

#include "symbols/elf_file.h"

struct source_lines;

/* The texts last as long as the source_lines, and are NULL if unknown. */
struct source_place {
    const char *function;      /* maybe mangled */
    const char *folder, *file; /* a file that is not absolute lies under the folder */
    uint32_t line;
};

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
