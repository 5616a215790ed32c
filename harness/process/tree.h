/* The processes of one execution, with a record for each, and what they use together. */
#pragma once

#include "base/table.h"
#include "base/timeline.h"
#include "process/proc.h"

/* All the processes that ran a program of one name. Peaks are those of the largest. */
struct program_use {
    char name[64];
    uint64_t processes, peak_rss_bytes, peak_heap_bytes;
    double cpu_seconds;
    /* Those whose heap could not be counted, the most private memory that one held, and why. */
    uint64_t uncounted_processes, uncounted_bytes;
    char trouble[192];
};

/* The processes that use one address space. */
struct space_users {
    uint64_t number;
    pid_t owner; /* the one that it is counted with */
    uint32_t count;
};

/* Whether a process stops at its closes. */
enum closes {
    CLOSES_UNTRAPPED,
    CLOSES_TRAPPED,
    CLOSES_UNTRAPPABLE
};

struct member {
    pid_t pid;
    pid_t live_thread; /* a thread that is alive, as /proc says nothing through one that is not */
    pid_t parent;      /* 0 once it has exec'd */
    uint32_t threads, program;
    uint64_t serial, space; /* the second is the number of its address space */
    uint64_t family;        /* that of the space that its own was forked from, back to an exec */
    struct resident resident;
    uint64_t resident_bytes;     /* at the latest look */
    uint64_t peak_private_bytes; /* under its present program */
    double earlier_cpu_seconds;  /* under those before */
    struct own_pid own_pid;
    const char *obstacle; /* to preloading, if one is known */
    enum closes closes;
    bool began_with_exec;
    bool shares_parents_memory; /* as after a vfork; it is then counted with the space's owner */
};

/* Unless they say "tree", memory figures are those of the largest process. */
struct usage {
    uint64_t processes, most_threads; /* the second are alive at once */
    double cpu_seconds;
    double user_seconds;     /* of the root and what it waited for */
    uint64_t peak_rss_bytes; /* the kernel's own high-water mark; its parts are sampled */
    uint64_t peak_anonymous_bytes, peak_file_bytes;
    uint64_t peak_tree_rss_bytes; /* counts a shared page in each process */
    uint64_t final_rss_bytes;
    bool has_other_abi; /* whose system calls are not trapped */
    bool had_huge_pages, had_random_addresses;
    struct timeline rss;   /* by millisecond */
    struct table programs; /* of struct program_use */
};

struct tree {
    struct usage *usage;
    struct table members, spaces;
    uint64_t space_numbers;
    double started;
    double load_seconds; /* when a server's load began, or 0 */
    bool is_past_final;
    bool was_told_to_stop;
};

void usage_free(struct usage *usage);

/* Starts `usage` afresh. It outlives the tree. */
struct tree tree_new(struct usage *usage);
void tree_free(struct tree *tree);

/* Pointers to members last until one is added or removed. `parent` may be NULL. */
struct member *tree_add(struct tree *tree, pid_t pid, struct member *parent, bool shares_memory);
struct member *tree_find(const struct tree *tree, pid_t pid);
void tree_remove(struct tree *tree, struct member *member);

struct program_use *tree_program(const struct tree *tree, const struct member *member);

struct space_users *tree_space(const struct tree *tree, uint64_t number);
struct member *tree_owner(const struct tree *tree, uint64_t space);

/* The member now runs the program at `path`. */
void tree_exec(struct tree *tree, struct member *member, const char *path);

/* Takes in a high-water mark that was learnt some other way. */
void tree_raise_peak(struct tree *tree, struct member *member, uint64_t bytes);

/* False if it has no memory of its own. */
bool tree_sample_member(struct tree *tree, struct member *member);

/* Looks at every member. */
void tree_sample(struct tree *tree);

/* Takes the figures for the end. */
void tree_sample_final(struct tree *tree);

double tree_cpu_seconds(const struct tree *tree); /* of the members now alive */
double tree_seconds(const struct tree *tree);     /* since it started */
uint64_t tree_elapsed_ms(const struct tree *tree);

#define tree_for_each(member_, tree)                                                              \
    for (struct member *member_ = (tree)->members.items; /* NOLINT(bugprone-macro-parentheses) */ \
         (member_) && (member_) < (struct member *)(tree)->members.items + (tree)->members.count; \
         (member_)++)
