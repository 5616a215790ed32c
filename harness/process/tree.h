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
    char trouble[176];
};

struct member {
    pid_t pid;
    pid_t live_thread; /* a thread that is alive, as /proc says nothing through one that is not */
    pid_t parent;      /* 0 once it has exec'd */
    uint32_t threads, program;
    uint64_t serial;
    uint64_t resident_bytes;     /* at the latest look */
    uint64_t peak_private_bytes; /* under its present program */
    double earlier_cpu_seconds;  /* under those before */
    uint64_t adopted_bytes;      /* of its parent's heap, from before it had an account */
    const char *obstacle;        /* to preloading, if one is known */
    bool began_with_exec;
    bool shares_parents_memory; /* the memory of its parent, after a vfork */
};

/* Unless they say "tree", memory figures are those of the largest process. */
struct usage {
    uint64_t processes;
    double cpu_seconds;
    uint64_t peak_rss_bytes; /* the kernel's own high-water mark; the other peaks are sampled */
    uint64_t peak_anonymous_bytes, peak_file_bytes;
    uint64_t peak_tree_rss_bytes; /* counts a shared page in each process */
    struct proportional peak_tree, final_tree;
    uint64_t final_rss_bytes;
    struct timeline rss;   /* by millisecond */
    struct table programs; /* of struct program_use */
};

struct tree {
    struct usage *usage;
    struct table members;
    double started;
    double proportional_cost, proportional_at; /* seconds spent on PSS, and when last */
    uint64_t proportional_rss_bytes;           /* the tree's RSS then */
};

void usage_free(struct usage *usage);

/* Starts `usage` afresh. It outlives the tree. */
struct tree tree_new(struct usage *usage);
void tree_free(struct tree *tree);

/* Pointers to members last until one is added or removed. `parent` may be NULL. */
struct member *tree_add(struct tree *tree, pid_t pid, const struct member *parent);
struct member *tree_find(const struct tree *tree, pid_t pid);
void tree_remove(struct tree *tree, struct member *member);

struct program_use *tree_program(const struct tree *tree, const struct member *member);

/* The member now runs the program at `path`. */
void tree_exec(struct tree *tree, struct member *member, const char *path);

/* Takes in a high-water mark that was learnt some other way. */
void tree_raise_peak(struct tree *tree, struct member *member, uint64_t bytes);

void tree_sample_member(struct tree *tree, struct member *member);

/* Looks at every member. */
void tree_sample(struct tree *tree);

/* Adds up PSS, if that is due and has not taken too much of the time. */
void tree_sample_proportional(struct tree *tree);

/* Takes the figures for the end. */
void tree_sample_final(struct tree *tree);

double tree_cpu_seconds(const struct tree *tree); /* of the members now alive */
uint64_t tree_elapsed_ms(const struct tree *tree);

#define tree_for_each(member_, tree)                                                              \
    for (struct member *member_ = (tree)->members.items; /* NOLINT(bugprone-macro-parentheses) */ \
         (member_) && (member_) < (struct member *)(tree)->members.items + (tree)->members.count; \
         (member_)++)
