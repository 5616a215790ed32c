/* The owners of a process tree's pages, as faults, forks and system calls change them. */
#pragma once

#include "footprint/ram_mappings.h"
#include "pages/page_table.h"

/* The spaces that descend from one exec, and so may share pages, form a ring. */
struct address_space {
    struct page_table pages;
    struct address_space *next, *previous;
    uint32_t epoch;
    uint32_t processes; /* more than one after a vfork */
};

struct file_pages {
    struct file_key key;
    struct page_table pages;
};

/* It must not move. */
struct address_spaces {
    struct owners *owners;
    struct table by_pid;
    struct table files; /* of struct file_pages */
    uint32_t epochs;
    uint64_t page_bytes;
};

void address_spaces_init(struct address_spaces *spaces, struct owners *owners);
void address_spaces_free(struct address_spaces *spaces);

/* Makes an empty one if need be. */
struct address_space *address_spaces_get(struct address_spaces *spaces, pid_t pid);

/* By an exit or an exec. */
void address_spaces_drop(struct address_spaces *spaces, pid_t pid);

/*
 * Before a fork. A fault may have mapped a file's page or the zero page, and once all pages are
 * shared, the zero page can no longer be told from the others.
 */
void address_spaces_prepare_fork(struct address_spaces *spaces, pid_t pid, pid_t tid);
void address_spaces_fork(struct address_spaces *spaces, pid_t parent, pid_t child, bool shares);

/* Addresses, in bytes. */
struct span {
    uint64_t start, length;
};

/* Someone who faults on pages, or has the kernel fill them. */
struct toucher {
    pid_t pid;
    const struct ram_mappings *files; /* of the process, or NULL */
    uint32_t owner;
    bool has_faulted; /* so the page was surely not there for writing */
};

void address_spaces_touch(struct address_spaces *spaces, const struct toucher *toucher,
                          struct span span);
void address_spaces_fill_file(struct address_spaces *spaces, struct file_key key, struct span span,
                              uint32_t owner);

/* Whether the process has touched all of them since it last forked. */
bool address_spaces_owns(struct address_spaces *spaces, pid_t pid, struct span span);

void address_spaces_release(struct address_spaces *spaces, pid_t pid, struct span span,
                            bool is_lazy);
void address_spaces_punch(struct address_spaces *spaces, const struct ram_mappings *files,
                          struct span span);
void address_spaces_move(struct address_spaces *spaces, pid_t pid, struct span span, uint64_t to);

/* Forgets the files that nobody holds. */
void address_spaces_sweep(struct address_spaces *spaces, const struct ram_files *files);

/* Whether a related space has that very page at that number; or with `is_same` false, another. */
bool address_space_has_relative(const struct address_space *space, uint64_t number,
                                struct page page, bool is_same);
