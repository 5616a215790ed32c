/* One binary's functions, lines and inlined frames, by the distance from where it is loaded. */
#pragma once

#include "base/path.h"
#include "symbols/elf_file.h"
#include "symbols/source_lines.h"
#include "symbols/symtab.h"

#include <sys/stat.h>

struct binary {
    struct stat status;
    struct elf_file file; /* closed if it is no ELF file */
    struct build_id id;
    ARRAY(GElf_Phdr) segments;
    struct symtab symtab;
    struct source_lines *lines;
    bool is_stripped;
};

struct binary *binary_load(const char *path, const struct stat *status);
void binary_free(struct binary *binary);

/* The function there, then each that is inlined into it. Returns their number, at least 1. */
size_t binary_find(const struct binary *binary, uint64_t distance,
                   struct source_place places[INLINE_DEPTH_MAX]);

/*
 * A function that ends by jumping to another leaves no frame. Given a return address, and the plain
 * name of the next function on the stack or NULL for the allocator, this gives an address just past
 * that jump, or 0. `is_exact` is false if the function was found, but not the place in it.
 */
uint64_t binary_find_tail_call(const struct binary *binary, uint64_t distance, const char *callee,
                               bool *is_exact);

/* Demangled, and without what a compiler adds, which differs from build to build. */
struct path plain_function_name(const char *name);
