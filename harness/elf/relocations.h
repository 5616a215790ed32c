/* The relocations that run when an ELF file is loaded. */
#pragma once

#include "base/array.h"
#include "base/error.h"
#include "symbols/elf_file.h"

enum relocation_kind {
    RELOCATION_REL,
    RELOCATION_RELA,
    RELOCATION_RELR,
    RELOCATION_PLT,
    RELOCATION_KINDS
};

extern const char *const relocation_kind_names[RELOCATION_KINDS];

struct relocations {
    uint64_t counts[RELOCATION_KINDS]; /* RELR's are counted expanded */
    uint64_t table_bytes;
    ARRAY(uint64_t) targets; /* the addresses written, ascending */
};

/* Free the targets even after a failure. */
bool relocations_read(struct relocations *relocations, const struct elf_file *file,
                      struct error *error);
