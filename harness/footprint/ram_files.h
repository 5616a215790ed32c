/*
 * Shared anonymous, SysV, memfd, tmpfs and hugetlb memory: files that live in RAM. Each counts
 * once, by what the tree has added to it or maps of it, for as long as the kernel keeps it.
 *
 * inotify tells when a file that has had a descriptor ends, so it does not matter who holds it, or
 * whether it is on its way through a socket. Its size is asked for in one of three ways:
 *
 *   - through a handle of ours, while it is mapped, or has a name and is open;
 *   - by its path, when it changes after it was closed;
 *   - through a descriptor of the tree's, if it has no name. A handle would keep it alive, and
 *     recent kernels send no event for the close of a memfd.
 *
 * Any other file is known only by the pages seen in its mappings, and ends with the last of those.
 */
#pragma once

#include "footprint/page_set.h"
#include "footprint/ram_devices.h"
#include "process/descriptors.h"
#include "process/proc.h"

#include <time.h>

struct file_key {
    uint64_t device, inode;
};

struct ended_file {
    uint64_t bytes;
    pid_t holder; /* the last that we knew of */
};

struct ram_files {
    struct table files, by_watch;
    struct table changing; /* the keys of those that can change without an event */
    struct ram_devices devices;
    int events;
    struct timespec started;
    uint64_t serial;

    uint64_t bytes;
    uint64_t nameless_files;
    struct ended_file largest_ended; /* without a name; the gauge takes this away */
    uint64_t removals;               /* how often pages that had been seen were forgotten */
    bool wants_descriptors; /* a file can only be reached through one that we do not know */
    bool is_incomplete;
};

struct ram_files ram_files_new(void);
void ram_files_free(struct ram_files *files);

/* One of our own descriptors, which the command gets from us; or -1. */
void ram_files_exclude(struct ram_files *files, int fd);

/* Whether the task's descriptor is such a file. */
bool ram_files_include(struct ram_files *files, pid_t tid, const struct descriptor *descriptor);
bool ram_files_has_descriptor(struct ram_files *files, pid_t tid, int fd);

/* If it is, counts it from now on, and brings it up to date. */
bool ram_files_adopt(struct ram_files *files, pid_t tid, int fd, struct file_key *key);

/* The same for one that was found and not just used: only if the task can fill it or end it. */
void ram_files_offer(struct ram_files *files, pid_t tid, const struct descriptor *descriptor);

/* For a new anonymous mapping, whose inode only a search of all the mappings would show. */
struct file_key ram_files_invent_key(struct ram_files *files);

/* Whether the region maps such a file. `earlier` is the key that was known there, or NULL. */
bool ram_files_key_of(struct ram_files *files, pid_t tid, const struct region *region,
                      const struct file_key *earlier, struct file_key *key);

void ram_files_map(struct ram_files *files, struct file_key key);
void ram_files_unmap(struct ram_files *files, struct file_key key);

/* Whether the file's count depends on which pages are seen. */
bool ram_files_need_pages(const struct ram_files *files, struct file_key key);
void ram_files_see_page(struct ram_files *files, struct file_key key, uint64_t page);
void ram_files_remove_pages(struct ram_files *files, struct file_key key, uint64_t first,
                            uint64_t end);

/* Takes in the events, and lets go of what has been closed. It costs next to nothing. */
void ram_files_settle(struct ram_files *files);

/* Also asks each open file for its size. */
void ram_files_measure(struct ram_files *files);
void ram_files_measure_one(struct ram_files *files, struct file_key key);

/* After all the tree's descriptors have been offered. */
void ram_files_end_search(struct ram_files *files);

uint64_t ram_files_bytes_of(const struct ram_files *files, struct file_key key);
