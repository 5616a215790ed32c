/* Files, lines and inlined functions, from a binary's DWARF or its separate debug file. */
#pragma once

#include "base/util.h"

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

/* NULL if there is no debug information. */
struct source_lines *source_lines_open(const char *path);
void source_lines_close(struct source_lines *lines);

/* Gives the function at a link-time address, then each that is inlined there, and their number. */
size_t source_lines_find(struct source_lines *lines, uint64_t address,
                         struct source_place places[INLINE_DEPTH_MAX]);
