/* .gnu_debugdata: a compressed ELF file with the symbols that stripping took, as Fedora ships. */
#pragma once

#include "symbols/elf_file.h"

/* False if there is none, or it is damaged or larger than 256 MiB. */
bool mini_debug_open(const struct elf_file *binary, struct elf_file *inner);
