/*
 * The anonymous pages of a tree, each once. Page frame numbers need privilege, so relatives that
 * both share the page at an address are taken to share it with each other. The page profiler's
 * epochs tell more of them apart, and what is left over is scaled to the kernel's own PSS.
 */
#pragma once

#include "footprint/gauge.h"
#include "heap/layouts.h"
#include "pages/address_spaces.h"

/* Neighbouring pages, by number. */
struct page_run {
    uint64_t first, count;
    bool is_shared;
};

struct resident_region {
    struct range range;
    uint64_t anonymous_bytes, proportional_bytes, lazy_bytes; /* the first with those in swap */
    uint32_t label; /* an owner that stands for the mapping */
    bool is_of_file, may_share, may_be_allocators, is_main_heap;
    size_t first_run, run_count;
};

struct resident_process {
    uint64_t serial;
    const struct member *member;
    const struct address_space *space;     /* NULL unless pages are profiled */
    struct reading probes;                 /* the probe's share, as far as readings include it */
    ARRAY(struct resident_region) regions; /* but for the probe's */
    ARRAY(struct page_run) runs;
};

struct residents {
    ARRAY(struct resident_process) processes; /* eldest first */
    struct table sharers, families;
};

/* Reads only the regions, which is enough to tell the probe's memory from the program's. */
struct residents residents_read(const struct gauge *gauge, const struct heap_layout *layout,
                                struct owners *owners);
void residents_free(struct residents *residents);

/* Reads the pages, and counts who shares each. `spaces` may be NULL. */
void residents_read_pages(struct residents *residents, struct address_spaces *spaces);

/* One shared page. */
struct sharers {
    uint32_t unasked : 31; /* of the processes that have it */
    bool is_charged : 1;
};

/* It lasts until the next call. */
struct sharers *residents_sharers(struct residents *residents,
                                  const struct resident_process *process, uint64_t number);

/* The fraction of a page that each of its family's shared ones counts for; 1 if all were seen. */
double residents_shared_weight(const struct residents *residents,
                               const struct resident_process *process);

bool residents_is_eldest(const struct residents *residents, const struct resident_process *process);

/* Whether an elder relative has a page at that number. */
bool residents_elder_has(const struct residents *residents, const struct resident_process *process,
                         uint64_t number);
