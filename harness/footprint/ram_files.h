/*
 * Shared anonymous, SysV, memfd, tmpfs and hugetlb memory: files that live in RAM. Their pages stay
 * while anyone maps or holds the file, even if no page table has them, so each file is counted
 * whole and once. A file that we can reach says how large it is. Of any other we keep the pages
 * that were seen in any process.
 */
#pragma once

#include "base/table.h"
#include "process/proc.h"

struct file_key {
    uint64_t device, inode;
};

struct holding_of_file {
    struct file_key key;
    int fd;                      /* or -1, for a mapping */
    uint64_t start, end, offset; /* of that */
};

/* One process's. All zero is none. */
struct file_holdings {
    ARRAY(struct holding_of_file) list;
    bool maps_are_stale, descriptors_are_stale;
    uint64_t seen_resident_bytes; /* of such files, when their pages were last looked for */
};

struct ram_files {
    struct table files, devices;
    uint64_t bytes;
    bool is_incomplete; /* a mapping was too large to look through */
};

struct ram_files ram_files_new(void);
void ram_files_free(struct ram_files *files);

/* One of our own descriptors, which the command gets from us; or -1. */
void ram_files_exclude(struct ram_files *files, int fd);

/* Whether the task's descriptor is such a file. */
bool ram_files_has_descriptor(struct ram_files *files, pid_t tid, int fd);

uint64_t ram_files_bytes_of(const struct ram_files *files, struct file_key key);

/* Brings `bytes` up to date with one process. */
void ram_files_look(struct ram_files *files, struct file_holdings *holdings, pid_t tid,
                    const struct resident *resident);

/* The range's pages are about to leave whatever file is mapped there. */
void ram_files_punch(struct ram_files *files, const struct file_holdings *holdings, uint64_t start,
                     uint64_t length);

struct file_holdings ram_files_inherit(struct ram_files *files, const struct file_holdings *parent);
void ram_files_drop(struct ram_files *files, struct file_holdings *holdings);
