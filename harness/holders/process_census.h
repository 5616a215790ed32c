/* Adds the anonymous pages of one process to a census. */
#pragma once

#include "heap/accounts.h"
#include "holders/census.h"
#include "holders/object_heaps.h"
#include "holders/residents.h"
#include "holders/stack_owners.h"
#include "pages/page_profiler.h"

/* Kept from one census to the next, as reading them again would take three system calls each. */
struct process_stacks {
    pid_t pid;
    uint32_t padding;
    struct stack_owners owners;
};

/* What a census is taken from. Without any of the last four, every page goes by its mapping. */
struct census_sources {
    const struct tree *tree;
    struct table *stacks; /* of process_stacks */
    const struct accounts *accounts;
    const struct heap_layout *layout; /* needed with accounts */
    struct page_profiler *pages;
    struct object_source objects;
};

/* Give the processes in their order. */
void process_census_add(struct census *census, const struct census_sources *sources,
                        struct residents *residents, const struct resident_process *process);
