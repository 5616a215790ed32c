/*
 * The stubs through which a binary calls into others. Linkers lay them out differently, so on
 * x86-64 and aarch64 each is matched to its relocation by the GOT entry that its own code jumps
 * through.
 */
#pragma once

#include "symbols/elf_symbols.h"

struct plt_stub {
    uint64_t offset, size; /* in the file */
    GElf_Word name;        /* in .dynsym's strings; 0 for an IFUNC */
    uint64_t resolver;     /* the address of that IFUNC's resolver */
};

typedef void plt_visitor(const struct plt_stub *stub, void *context);

/* `dynamic` is the file's .dynsym. */
void plt_visit(const struct elf_file *file, struct elf_symbols *dynamic, plt_visitor *visit,
               void *context);
