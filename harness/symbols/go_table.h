/* The table by which Go's runtime names and unwinds its own functions, and which stripping leaves.
 */
#pragma once

#include "base/cursor.h"
#include "symbols/elf_file.h"

/* It borrows from the file. All zero has no functions. */
struct go_table {
    uint64_t count;
    uint64_t text_offset; /* in the file; functions start at distances from it */
    struct cursor names, programs, functions;
    unsigned instruction_size;
    bool has_start_lines; /* since Go 1.20 */
};

struct go_function {
    uint64_t start, size; /* in the file; the size is 0 if the entry is damaged */
    const char *name;
    bool is_outermost, switches_stacks;
    struct cursor frame_sizes; /* see go_frame_size_at */
};

bool go_table_is_in(const struct elf_file *file);

/* Empty unless the file has one, of Go 1.18 or later. */
struct go_table go_table_read(const struct elf_file *file);

struct go_function go_table_at(const struct go_table *table, uint64_t position);

/* False if no function covers that file offset. */
bool go_table_find(const struct go_table *table, uint64_t offset, struct go_function *function);

/* How far the function has lowered the stack pointer there; negative if that is not recorded. */
int32_t go_frame_size_at(const struct go_table *table, const struct go_function *function,
                         uint64_t offset);
