/* What the kernel cannot drop without swap, for a whole process tree, with each page once. */
#pragma once

#include "base/array.h"
#include "base/timeline.h"
#include "process/proc.h"

enum footprint_part {
    PART_PRIVATE,
    PART_INHERITED,
    PART_SHMEM,
    PART_PAGE_TABLES,
    PART_SWAP,
    PART_KERNEL,
    PART_LOCKED,
    FOOTPRINT_PARTS
};

extern const char *const footprint_part_names[FOOTPRINT_PARTS];

struct footprint {
    uint64_t parts[FOOTPRINT_PARTS];
};

uint64_t footprint_total(const struct footprint *footprint);

/* A tree, or a part of one, at one moment. */
struct reading {
    struct footprint footprint;
    struct proportional proportional;
};

void reading_add(struct reading *sum, const struct reading *part);

/* No figure goes below zero. */
void reading_subtract(struct reading *whole, const struct reading *part);

/* Each point is the highest reading of its span, whole. Plain data; all zero is empty. */
struct footprint_timeline {
    unsigned shift, count; /* a point spans 2^shift milliseconds */
    struct footprint points[TIMELINE_POINTS];
    struct footprint latest;
};

void footprint_timeline_add(struct footprint_timeline *timeline, uint64_t ms,
                            const struct footprint *reading);

struct timeline footprint_timeline_of(const struct footprint_timeline *timeline,
                                      enum footprint_part part);

/* Processes that a person would count together. */
struct role {
    char name[64];
    const char *kind; /* "parent", "worker" or "helper" */
    uint64_t processes;
    uint64_t private_bytes, inherited_bytes, page_table_bytes; /* of all of them together */
};
