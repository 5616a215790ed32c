/* The symbols of a Go program, from its runtime's own table. */
#pragma once

#include "symbols/go_table.h"
#include "symbols/symtab.h"

/* By file offset. Empty unless the file has one, of Go 1.18 or later. `wanted` may be NULL. */
struct symtab go_functions_load(const struct elf_file *file, const struct keys *wanted);
