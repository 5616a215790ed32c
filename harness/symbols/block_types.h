/* Guesses the structure that an allocation is for, from the DWARF of the code that asks for it. */
#pragma once

#include "base/words.h"
#include "symbols/source_lines.h"

struct block_field {
    const char *name; /* as in "stat.period" */
    uint64_t offset, size;
};

/* All zero is unknown. */
struct block_type {
    const char *name;
    uint64_t size;
    bool ends_in_array;
    ARRAY(struct block_field) fields; /* each before those within it; none is a bit-field */
    struct words texts;
};

void block_type_free(struct block_type *type);

/*
 * Looks at the functions at a link-time address, innermost first, for a result or else a variable
 * that points to a structure of that size. A flexible array may make a structure longer.
 */
bool block_type_find(struct block_type *type, struct source_lines *lines, uint64_t address,
                     uint64_t size);
