/* The symbols of an ELF file that perf would use, keyed by file offset. */
#pragma once

#include "symbols/elf_file.h"
#include "symbols/symtab.h"

/*
 * Names come from the .symtab of `named`, often a separate debug file, and the .dynsym of
 * `dynamic`. Offsets and the PLT come from `runtime`, the file that was mapped. They may all be the
 * same.
 */
struct symtab elf_symtab_load(const struct elf_file *named, const struct elf_file *dynamic,
                              const struct elf_file *runtime, const struct keys *wanted);
