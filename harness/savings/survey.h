/*
 * What the contents of a tree's memory showed at one moment, by call stack. Stacks get their names
 * only once the command has ended, so all of this can be added up by site afterwards.
 */
#pragma once

#include "pages/owners.h"
#include "savings/fields.h"

#define NO_COUNT UINT32_MAX

enum {
    GROUP_BITS = 24
};

/* What was read at another time than the survey's, and how much of that differed. */
struct write_sample {
    uint32_t followed, written;
};

static inline void write_sample_add(struct write_sample *sum, struct write_sample sample)
{
    sum->followed += sample.followed;
    sum->written += sample.written;
}

/* The blocks of one stack and size. Bytes are of the footprint, as far as pages are in memory. */
struct group {
    uint64_t size;
    uint32_t owner;
    uint32_t slack; /* the usable size, less that which was asked for */

    uint32_t shape;
    uint64_t blocks, blanks;
    uint64_t repeats, repeat_bytes; /* blocks that equal another, which would stay */
    uint64_t indirect_repeats;      /* those that do only once what they point to is shared */
    struct write_sample earlier_copies, earlier_tails, later_copies, later_tails;

    /* The rest is of the blocks that would stay. One partly in memory weighs less than 1. */
    double weight, trimmed_weight; /* the second of those with a tail to trim */
    uint64_t tailed, tail_bytes;   /* their number, and the lengths of their tails */
    uint64_t trimmed_bytes;        /* that trimming would save */
    uint64_t overhead_bytes, trimmed_overhead_bytes; /* as they are, and if they were trimmed */
};

/* The blocks of all stacks that have the same innermost frames, and so are likely of one type. */
struct shape {
    uint64_t frames_hash;

    struct fields fields;
    uint64_t first_tail;   /* the offset of the earliest; UINT64_MAX if none has one */
    uint32_t count_offset; /* of its reference count, or NO_COUNT */
};

/* What is saved by the page, whatever its blocks hold. */
struct page_savings {
    uint32_t owner;

    uint32_t processes; /* the most that have one of its pages alike */
    uint64_t same_bytes;
    uint64_t copied_bytes; /* of those, what copy-on-write has copied to no effect */
    uint64_t free_bytes, returnable_bytes;
};

struct survey {
    uint64_t footprint_bytes, heap_bytes;
    uint64_t opaque_bytes; /* outside malloc's blocks, or in those too large to be one structure */
    struct owners owners;
    struct table groups, shapes, pages;
};

struct survey survey_new(void);
void survey_free(struct survey *survey);

/* Gives its position. False once there are too many. */
bool survey_group(struct survey *survey, uint32_t owner, uint64_t size, uint64_t usable_size,
                  uint32_t *position);

/* It lasts until the next call. */
struct page_savings *survey_pages(struct survey *survey, uint32_t owner);

static inline struct group *survey_group_at(const struct survey *survey, uint32_t position)
{
    return table_at(&survey->groups, position);
}

static inline struct shape *survey_shape_of(const struct survey *survey, const struct group *group)
{
    return table_at(&survey->shapes, group->shape);
}
