/*
 * Walks an ELF symbol section through a small buffer, and reads names only on request. libelf
 * would hold the section and its strings whole, which for a compiler is megabytes.
 */
#pragma once

#include "symbols/elf_file.h"

enum {
    ELF_NAME_MAX = 4096,
    ELF_SYMBOLS_AT_ONCE = 256
};

struct elf_symbols {
    const struct elf_file *file;
    size_t count; /* 0 if the section is unusable */
    uint64_t offset, strings_offset, strings_size;
    size_t first_held, held;
    GElf_Sym buffer[ELF_SYMBOLS_AT_ONCE];
};

void elf_symbols_open(struct elf_symbols *symbols, const struct elf_file *file,
                      const struct elf_section *section);

/* False for a symbol that is unreadable or has no name. */
bool elf_symbols_get(struct elf_symbols *symbols, size_t index, GElf_Sym *symbol);

/* Reads an st_name into `name`, and returns that. A longer name is cut. */
char *elf_symbols_name(const struct elf_symbols *symbols, GElf_Word st_name,
                       char name[ELF_NAME_MAX]);
