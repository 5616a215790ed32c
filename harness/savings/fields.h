/* Finds the bytes that are the same in each of many blocks. */
#pragma once

#include "savings/contents.h"

enum {
    RECORD_BYTES_MAX = 2048 /* a larger block is taken for an array or an arena, not a structure */
};

struct field_word {
    uint64_t value;   /* in the first block */
    uint64_t varying; /* the bits that differed in any other */
};

/* All zero has seen no block. It reaches as far as the shortest one. */
struct fields {
    uint64_t blocks;
    ARRAY(struct field_word) words;
};

void fields_free(struct fields *fields);

/* `words` are those of the block at that range. */
void fields_add(struct fields *fields, struct range block, const uint64_t *words);
void fields_merge(struct fields *fields, const struct fields *others);

/* These offsets have had another value, which is not known. */
void fields_note_written(struct fields *fields, struct range offsets);

bool fields_are_constant(const struct fields *fields, uint64_t offset, uint64_t size);
