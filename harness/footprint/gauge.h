/* Reads a real tree through /proc, as and when its meter says. */
#pragma once

#include "footprint/meter.h"
#include "footprint/ram_files.h"
#include "footprint/record.h"
#include "process/tree.h"

/* What is kept of each process between readings. */
struct gauged {
    pid_t pid;
    bool was_walked_alone, frees_lazily, has_opened_files;
    struct file_holdings files;
    struct walked walked;
    struct resident when_walked;
    uint64_t program_break;
};

struct gauge {
    struct tree *tree;
    struct footprint_record *record;
    struct meter meter;
    struct ram_files files;
    struct table processes;
};

/* The gauge must not move. */
void gauge_init(struct gauge *gauge, struct tree *tree, struct footprint_record *record);
void gauge_free(struct gauge *gauge);

/* The pointer lasts until a process is added or removed. */
struct gauged *gauge_process(const struct gauge *gauge, const struct member *member);

/* Once the tree has the member. `parent` is NULL if it is not a copy of any other. */
void gauge_note_birth(struct gauge *gauge, struct member *parent, struct member *child);

/* Just before the tree lets the member give up its address space, by an exec or for good. */
void gauge_note_departure(struct gauge *gauge, struct member *member, bool is_exec);

/* Once the tree has given it a new one. */
void gauge_note_exec(struct gauge *gauge, struct member *member);

/* For a member whose system calls are not trapped: anything may have changed. */
void gauge_note_unseen_calls(struct gauge *gauge, struct member *member);

/* Brings the member's counters and RAM files up to date. */
void gauge_look_at(struct gauge *gauge, struct member *member);

/* Whether no other address space may have the member's anonymous pages. */
bool gauge_is_alone(const struct gauge *gauge, const struct member *member);

/* Also adds it to the record. */
struct reading gauge_read(struct gauge *gauge, bool is_thorough);
