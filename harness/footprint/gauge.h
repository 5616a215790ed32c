/* Reads a real tree through /proc, as and when its meter says. */
#pragma once

#include "base/error.h"
#include "footprint/meter.h"
#include "footprint/pinned.h"
#include "footprint/queues.h"
#include "footprint/ram_mappings.h"
#include "footprint/record.h"
#include "process/tree.h"

/* Gives the part of a process's share that is there only because it is being measured. */
typedef bool added_reader(pid_t tid, struct reading *added);

struct added {
    struct reading reading;
    uint64_t faults, inherited_bytes; /* of the process, when that was read */
};

/* What is kept of each address space between readings. */
struct gauged {
    uint64_t space;
    struct ram_mappings files;
    struct walked walked;
    struct resident when_walked;
    struct added added;
    uint64_t faults; /* when it was last counted */
    uint64_t program_break;
    uint64_t lazy_at_fork_bytes; /* the latest that it had a part in */
    bool was_walked_alone, frees_lazily, locks_pages;
};

struct gauge {
    struct tree *tree;
    struct footprint_record *record;
    added_reader *read_added; /* NULL to leave nothing out */
    struct meter meter;
    struct ram_files files;
    struct queues queues;
    uint64_t queued_bytes, most_queued_bytes; /* at the latest sample, and at any */
    double next_sample, next_early_sample;    /* the second for a ceiling, if the queues matter */
    bool is_reading;                          /* and not just taking a ceiling */
    bool has_lazy_pages;
    struct table spaces;
};

/* Fails on a kernel where every footprint would read as nothing. */
bool gauge_check_kernel(struct error *error);

/* The gauge must not move. */
void gauge_init(struct gauge *gauge, struct tree *tree, struct footprint_record *record);
void gauge_free(struct gauge *gauge);

/* The pointer lasts until a process is added or removed. */
struct gauged *gauge_process(const struct gauge *gauge, const struct member *member);

/* Once the tree has the member. `parent` is NULL if it is not a copy of any other. */
void gauge_note_birth(struct gauge *gauge, struct member *parent, struct member *child);

/* Just before the tree lets the member give up its address space, by an exec or for good. */
void gauge_note_departure(struct gauge *gauge, struct member *member);

/* Once the tree has given it a new one. */
void gauge_note_exec(struct gauge *gauge, struct member *member);

/* Every few milliseconds. Unless `sees_calls`, anything may have changed. */
void gauge_tick(struct gauge *gauge, bool sees_calls);

/*
 * Samples them if that is due, and says whether they may make a new peak. They keep their own pace,
 * as the readings of a large tree are too far apart for what drains without a trap.
 */
bool gauge_queues_need_reading(struct gauge *gauge);

/* Brings the member's counters and RAM files up to date. */
void gauge_look_at(struct gauge *gauge, struct member *member);

/* Whether no other address space may have the member's anonymous pages. */
bool gauge_is_alone(const struct gauge *gauge, const struct member *member);

/* That the kernel keeps for each thread. */
uint64_t gauge_stack_bytes(void);

/* Also adds it to the record. */
struct reading gauge_read(struct gauge *gauge, bool is_thorough);
