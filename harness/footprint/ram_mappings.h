/*
 * Where one process maps RAM files. The list follows the calls that change it, and is read from
 * /proc only when that is not enough. A page of such a file stays when its last page-table entry
 * goes, so a range must be looked at before it is unmapped.
 */
#pragma once

#include "footprint/ram_files.h"
#include "process/traps.h"

struct ram_mapping {
    struct file_key key;
    uint64_t start, end, offset;
    uint64_t whole_since; /* one more than the files' removals when all its pages were seen */
};

/* All zero is none. */
struct ram_mappings {
    ARRAY(struct ram_mapping) list; /* by address */
    bool is_stale;
    unsigned unmappings_under_way; /* /proc may still list what they have cut */
    uint64_t mapped_bytes;
    uint64_t unexplained_bytes; /* resident, though in none of them when /proc was last read */
    /* While these stay as they were at the last look, no other is needed. */
    uint64_t looked_at_bytes, looked_at_removals;
};

/* Reads the list again if it is stale. False if it may not be read. */
bool ram_mappings_renew(struct ram_files *files, struct ram_mappings *mappings, pid_t tid);

/* Tells the files which of their pages the process has. */
void ram_mappings_look(struct ram_files *files, struct ram_mappings *mappings, pid_t tid,
                       const struct resident *resident);

/* The same for a range. Returns the bytes of all the files that are mapped there. */
uint64_t ram_mappings_look_at(struct ram_files *files, struct ram_mappings *mappings, pid_t tid,
                              uint64_t start, uint64_t length);

/* The first one that has a part in the range, or NULL. */
const struct ram_mapping *ram_mappings_find(const struct ram_mappings *mappings, uint64_t start,
                                            uint64_t length);

/* How far one file is mapped from that address on. */
uint64_t ram_mappings_extent(const struct ram_mappings *mappings, uint64_t start);

/* It replaces whatever was there. */
void ram_mappings_add(struct ram_files *files, struct ram_mappings *mappings,
                      struct ram_mapping mapping);

void ram_mappings_cut(struct ram_files *files, struct ram_mappings *mappings, uint64_t start,
                      uint64_t length);

void ram_mappings_move(struct ram_files *files, struct ram_mappings *mappings,
                       const struct new_mapping *moved, uint64_t address);

/* The range's pages have left whatever file is mapped there. */
void ram_mappings_punch(struct ram_files *files, struct ram_mappings *mappings, uint64_t start,
                        uint64_t length);

struct ram_mappings ram_mappings_inherit(struct ram_files *files,
                                         const struct ram_mappings *parent);
void ram_mappings_drop(struct ram_files *files, struct ram_mappings *mappings);
