/* libdw before 0.189 cannot read sections that are compressed with zstd. */
#pragma once

#include "symbols/elf_file.h"

/* A new descriptor: of the file itself, or of a copy in which those are unpacked. -1 on failure. */
int zstd_sections_unpack(const struct elf_file *file);
