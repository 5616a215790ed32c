/* Adds the anonymous pages of one process to a census. */
#pragma once

#include "heap/accounts.h"
#include "holders/census.h"
#include "holders/object_heaps.h"
#include "holders/residents.h"
#include "pages/page_profiler.h"

/* What a census is taken from. Without any of the last four, every page goes by its mapping. */
struct census_sources {
    const struct tree *tree;
    const struct accounts *accounts;
    const struct heap_layout *layout; /* needed with accounts */
    struct page_profiler *pages;
    struct object_source objects;
};

/* Give the processes in their order. */
void process_census_add(struct census *census, const struct census_sources *sources,
                        struct residents *residents, const struct resident_process *process);
