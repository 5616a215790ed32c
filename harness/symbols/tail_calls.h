/* A function that ends by jumping to another leaves no frame, but the call to it shows it. */
#pragma once

#include "symbols/elf_file.h"
#include "symbols/symtab.h"

/*
 * Given the file offset of a return address, and the plain name of the next function on the stack
 * or NULL for the allocator, this gives the offset just past that jump, or 0. `is_exact` is false
 * if the function was found, but not the place in it.
 */
uint64_t tail_call_find(const struct elf_file *code, const struct symtab *symtab, uint64_t offset,
                        const char *callee, bool *is_exact);
