/* The kernel's symbol list, modules included. */
#pragma once

#include "symbols/symtab.h"

/* Where a recording saw a kernel symbol. An address of 0 means that it did not say. */
struct kernel_reference {
    const char *name;
    uint64_t address;
};

/*
 * Loads symbols at the recording's addresses. If the list comes from another boot, the kernel's
 * symbols are moved to match and the modules' are left out. With `wanted`, it holds no more than
 * one symbol per wanted address, however long the list.
 */
struct symtab kallsyms_load(int fd, struct kernel_reference reference, const struct keys *wanted);

/*
 * The symbol's name if it belongs to `module`, as in "[ext4]", or with NULL to the kernel
 * itself. Else NULL. The name is written to `buffer`.
 */
const char *kallsyms_name(const struct symtab *symtab, const struct symbol *symbol,
                          const char *module, char buffer[SYMBOL_NAME_MAX]);

/* Whether a copy of the list reaches at least to the end of the kernel's code, in whole lines. */
bool kallsyms_is_whole(int fd);

/* False if it is empty, or has only the zeros that a reader without privilege sees. */
bool kallsyms_has_symbols(const char *path);
