/*
 * Decides when a tree's footprint must be read, and how much of it. It reads nothing itself: all
 * that it knows comes as events, or from its source, so that a test can stand in for the kernel.
 *
 * A peak can only end when memory is given back, so it is enough to read before each such release.
 * Three rules spare most of that work, and together miss a peak by at most twice the slack:
 *
 *   1. Releases go unread until they add up to the slack.
 *   2. Then the kernel's cheap counters give a ceiling. Below the peak so far, nothing is read.
 *   3. A reading walks the page tables only of those that have run, unless what they share with the
 *      others could by now have moved the sum by the slack.
 */
#pragma once

#include "base/table.h"
#include "footprint/footprint.h"

/* The two things whose peaks are caught: the footprint, and the sum of PSS. */
struct levels {
    uint64_t footprint, proportional;
};

#define UNKNOWN_LEVELS ((struct levels){UINT64_MAX, UINT64_MAX})

/* What the kernel counts for an address space anyway. Shared pages are in it whole. */
struct counters {
    uint64_t anonymous_bytes; /* resident or swapped */
    uint64_t file_bytes;
    uint64_t other_bytes; /* the most that its other parts of the footprint can be */
    uint64_t faults;
};

/* An address space's share of a reading, which takes a walk of its page tables. */
struct share {
    struct reading reading;
    struct levels divided;    /* the part of that which is its fraction of shared pages */
    uint64_t anonymous_bytes; /* its fraction, resident or swapped, and all that it freed lazily */
    uint64_t private_bytes;   /* at least so much of that is its alone */
    struct levels left_out;   /* of the reading, though the counters have it; it does not shrink */
};

/* Address spaces go by numbers that are never used twice. */
struct meter_source {
    void *context;
    uint64_t (*run_time)(void *context, uint64_t space); /* it differs once the space was in use */
    /* The faults of one that `is_alone` in its family are not needed. */
    struct counters (*count)(void *context, uint64_t space, bool is_alone);
    struct share (*walk)(void *context, uint64_t space, bool is_alone); /* just after `count` */
    struct footprint (*common)(void *context); /* what is no one process's, such as RAM files */
};

struct meter {
    struct meter_source source;
    uint64_t page_bytes;
    struct table spaces, families;
    struct levels peaks;
    uint64_t overstated_bytes; /* of those: a profiler's own pages, which it may say here */
    struct levels unread_releases;
    struct levels drift;         /* how far the shares that were not walked may be off by now */
    struct levels reading_drift; /* and were at the latest reading */
    uint64_t file_share_bytes;   /* of PSS, at that */
};

struct meter meter_new(struct meter_source source, uint64_t page_bytes);
void meter_free(struct meter *meter);

/* A new address space: after an exec, or a copy of `parent` that has not run yet. */
void meter_note_exec(struct meter *meter, uint64_t space);
void meter_note_fork(struct meter *meter, uint64_t parent, uint64_t child);
void meter_note_end(struct meter *meter, uint64_t space);

/* It is about to drop the pages of so long a range. */
void meter_note_unmapping(struct meter *meter, uint64_t space, uint64_t bytes);

/* Whether no other address space descends from the same exec, so that none has its pages. */
bool meter_is_alone(const struct meter *meter, uint64_t space);

/* How much of the footprint is too little to matter. */
uint64_t meter_slack(const struct meter *meter);

/* Whether a reading must come before the tree gives back at most that much. */
bool meter_needs_reading(struct meter *meter, struct levels release);

/* One that `is_thorough` walks every address space, and so sees what the kernel did by itself. */
struct reading meter_read(struct meter *meter, bool is_thorough);

/* At the latest reading. */
const struct share *meter_share(const struct meter *meter, uint64_t space);
