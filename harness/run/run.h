/* What `run` is asked to do, and what it keeps between commands and revisions. */
#pragma once

#include "base/choices.h"
#include "profile/namer.h"
#include "results/study.h"
#include "run/command.h"
#include "run/run_plan.h"
#include "run/worktree.h"

enum page_profiling {
    PAGES_NEVER,
    PAGES_IF_ALLOWED,
    PAGES_ALWAYS,
};

struct run_options {
    struct run_plan plan;
    struct choices allocators;
    struct choices profiled_allocators; /* each dumps the peak with its own profiler */
    enum page_profiling pages;
    uint64_t runs, warmups;
    struct watch_plan watch; /* but for the load, which is each command's own */
    const char *input;       /* or NULL */
    const char *repeat;      /* the command line that gives these figures again */
    bool records_stacks, finds_savings, checks_output, executes_once, is_steady, ignores_failure;
};

/* Another version of the programs, built in a folder of its own. */
struct revision {
    const char *commit, *title;
    const struct worktree *worktree;
};

/* It must not move. */
struct runner {
    struct study *study;
    const struct run_options *options;
    ARRAY(int) expected_outputs; /* by command, for references: its first output, or -1 */
    bool outputs_differ;
    bool has_warned_of_pages;
    struct error death; /* the first: a failure that still leaves results to show */
    struct namer namer;
    struct runtimes runtimes;
};
