/*
 * Reads a tree's footprint and PSS, and says when it must. A peak can only end in a fall, so it is
 * enough to read before each. Most of those readings are spared: by a fall so small that it cannot
 * matter, or by a cheap ceiling that lies below the peak so far. Each may cost half a percent.
 */
#pragma once

#include "process/traps.h"
#include "process/tree.h"

/* The two things whose peaks are caught. */
struct levels {
    uint64_t footprint, proportional;
};

struct meter {
    struct tree *tree;
    struct ram_files files;
    uint64_t proportional_file_bytes; /* at the latest reading */
    struct levels unread_falls;       /* since a ceiling was last taken */
    struct levels ceiling;            /* that one, less the exits since */
    struct page_events events;        /* of the whole machine, just before it */
    bool trusts_events;
};

struct meter meter_new(struct tree *tree);
void meter_free(struct meter *meter);

/* Whether a reading must come before the member's stopped task goes on with this. */
bool meter_needs_reading(struct meter *meter, struct member *member, pid_t tid, struct trap *trap,
                         bool is_reading_due);

/* Whether it will change what processes share, so that no reading adds up until it is done. */
bool meter_is_unsettled_by(const struct meter *meter, const struct member *member,
                           const struct trap *trap);

/* Whether the meter has to hear when it is done. */
bool meter_awaits_end_of(const struct member *member, const struct trap *trap);

/* Just before the task goes on with it, and once it has returned. */
void meter_note_start(struct meter *meter, struct member *member, const struct trap *trap);
void meter_note_end(struct meter *meter, struct member *member, pid_t tid, const struct trap *trap,
                    int64_t result);

void meter_note_fork(struct meter *meter, struct member *parent, struct member *child);

/* The member's address space has gone, by an exit or an exec. */
void meter_note_departure(struct meter *meter, struct member *member);

struct reading {
    struct footprint footprint;
    struct proportional proportional;
};

/* Also records it in the tree's usage. */
struct reading meter_read(struct meter *meter);
