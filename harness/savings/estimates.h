/*
 * Decides the remedies for the blocks of one site, and what each would save. They are applied in
 * turn, each to what the one before has left: duplicates, tails, constant fields, overhead.
 */
#pragma once

#include "heap/layouts.h"
#include "savings/survey.h"
#include "symbols/block_types.h"

enum saving_kind {
    SAVING_DUPLICATES,
    SAVING_CONSTANT_FIELDS,
    SAVING_NEVER_WRITTEN,
    SAVING_OVERHEAD,
    SAVING_FREE,
    SAVING_SAME_PAGES,
    SAVING_KINDS
};

/* The blocks that one site allocates in one way. All zero is empty. */
struct block_class {
    uint64_t blocks, repeats, indirect_repeats;
    struct write_sample earlier_copies, earlier_tails, later_copies, later_tails;
    uint64_t records; /* the blocks that would stay, if they are small enough for a structure */
    uint64_t least_size, most_size, all_bytes;
    uint64_t tailed, tail_bytes, first_tail;
    struct fields fields;
    struct block_type type;

    /* block_class_decide sets these. */
    bool trims;
    uint64_t constant_bytes;
    bool are_zero;                       /* those bytes */
    ARRAY(struct block_field) constants; /* without a name where the type gives none */
};

void block_class_free(struct block_class *class);

void block_class_add(struct block_class *class, const struct group *group,
                     const struct shape *shape);

/* Whether its type could change anything. */
bool block_class_has_records(const struct block_class *class);

/* Once it has all of its groups, and its type if that is known. */
void block_class_decide(struct block_class *class);

/* Sets the bytes of the first four kinds. */
void block_class_estimate(const struct block_class *class, const struct group *group,
                          const struct heap_layout *layout, double bytes[SAVING_KINDS]);

/* If its blocks are just past a size class, the size to get down to; or 0. */
uint64_t block_class_fitting_size(const struct block_class *class,
                                  const struct heap_layout *layout);
