/* The table by which Go's runtime names its own functions, and which stripping must leave. */
#pragma once

#include "symbols/elf_file.h"
#include "symbols/symtab.h"

bool go_functions_are_in(const struct elf_file *file);

/* By file offset. Empty unless the file has one, of Go 1.18 or later. `wanted` may be NULL. */
struct symtab go_functions_load(const struct elf_file *file, const struct keys *wanted);
