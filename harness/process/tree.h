/* The processes of one execution, with a record for each, and what they use together. */
#pragma once

#include "base/table.h"
#include "base/trend.h"
#include "footprint/footprint.h"
#include "footprint/ram_files.h"

/* All the processes that ran a program of one name. Peaks are those of the largest. */
struct program_use {
    char name[64];
    uint64_t processes, peak_rss_bytes, peak_heap_bytes;
    double cpu_seconds;
    /* Those whose heap could not be counted, the most private memory that one held, and why. */
    uint64_t uncounted_processes, uncounted_bytes;
    char trouble[192];
};

/* Processes that descend from one exec, and so may share anonymous pages. */
struct family {
    uint64_t number;
    uint64_t members;
    uint64_t anchored_bytes; /* the most that it held when each member had its anchor */
};

/* Where a member of a family stood when its growth was last counted. */
struct anchor {
    uint64_t bytes, faults;
    uint64_t shared_bytes;   /* that it may have had in common with others */
    uint64_t unmapped_bytes; /* since */
};

struct member {
    pid_t pid;
    pid_t live_thread; /* a thread that is alive, as /proc says nothing through one that is not */
    pid_t parent;      /* 0 once it has exec'd */
    uint32_t threads, program;
    uint64_t serial, family;
    struct resident resident;
    uint64_t resident_bytes;     /* at the latest look */
    uint64_t peak_private_bytes; /* under its present program */
    double earlier_cpu_seconds;  /* under those before */
    struct own_pid own_pid;
    const char *obstacle; /* to preloading, if one is known */
    bool began_with_exec;
    bool shares_parents_memory; /* the memory of its parent, after a vfork */
    bool lends_memory;          /* or has done */

    /* The meter's. */
    struct file_holdings files;
    struct anchor anchor;
    struct walked walked;
    struct resident when_walked;
    struct footprint footprint; /* its share of the latest reading */
    struct {
        uint64_t growth_bytes, freed_bytes;
    } leaving;
    uint64_t program_break;
    bool was_walked_alone, frees_lazily, has_opened_files;
};

/* Unless they say "tree", memory figures are those of the largest process. */
struct usage {
    uint64_t processes, most_threads; /* the second are alive at once */
    double cpu_seconds;
    double user_seconds;     /* of the root and what it waited for */
    uint64_t peak_rss_bytes; /* the kernel's own high-water mark; its parts are sampled */
    uint64_t peak_anonymous_bytes, peak_file_bytes;
    uint64_t peak_tree_rss_bytes; /* counts a shared page in each process */
    struct proportional peak_tree, final_tree;
    uint64_t final_rss_bytes;
    struct footprint peak_footprint, final_footprint;
    struct footprint_timeline footprints;
    struct trend growth;      /* of the footprint, by second, until the final reading */
    ARRAY(struct role) roles; /* at its peak */
    /* Why the figures may be too low. */
    bool has_unread_process, has_unread_family, has_unread_file, has_other_abi;
    char unprivileged_program[64]; /* that tracing kept from its privilege, or "" */
    bool had_huge_pages, had_random_addresses;
    struct timeline rss;   /* by millisecond */
    struct table programs; /* of struct program_use */
};

struct tree {
    struct usage *usage;
    struct table members, families;
    uint64_t family_numbers;
    double started;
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

struct family *tree_family(const struct tree *tree, const struct member *member);

static inline bool tree_is_alone(const struct tree *tree, const struct member *member)
{
    return tree_family(tree, member)->members == 1;
}

/* The member now runs the program at `path`. */
void tree_exec(struct tree *tree, struct member *member, const char *path);

/* Takes in a high-water mark that was learnt some other way. */
void tree_raise_peak(struct tree *tree, struct member *member, uint64_t bytes);

/* False if it has no memory of its own. */
bool tree_sample_member(struct tree *tree, struct member *member);

/* Looks at every member. */
void tree_sample(struct tree *tree);

/* Takes the figures for the end. */
void tree_sample_final(struct tree *tree, const struct footprint *footprint,
                       struct proportional proportional);

double tree_cpu_seconds(const struct tree *tree); /* of the members now alive */
uint64_t tree_elapsed_ms(const struct tree *tree);

#define tree_for_each(member_, tree)                                                              \
    for (struct member *member_ = (tree)->members.items; /* NOLINT(bugprone-macro-parentheses) */ \
         (member_) && (member_) < (struct member *)(tree)->members.items + (tree)->members.count; \
         (member_)++)
