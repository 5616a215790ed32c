/* Watches a tree's page faults and system calls, to know who brought each page in. */
#pragma once

#include "base/error.h"
#include "pages/address_spaces.h"
#include "pages/fault_stops.h"
#include "pages/programs.h"
#include "pages/rings.h"
#include "pages/throttles.h"
#include "watch/observers.h"

#define EARLIER_PAGES "(from before it was watched)"

/* It must not move. */
struct page_profiler {
    bool is_attached; /* then the tree is never stopped, and its events may be lost */
    struct gauge *gauge;
    struct rings rings;
    struct throttles throttles;
    struct fault_stops stops;
    struct programs programs;
    struct address_spaces spaces;
    double next_reclaim;
    struct error error; /* the first */
};

/* Borrows `owners`. */
void page_profiler_init(struct page_profiler *profiler, struct owners *owners,
                        struct caller_source callers, bool is_attached);
void page_profiler_free(struct page_profiler *profiler);

struct observer page_profiler_observer(struct page_profiler *profiler);

/* Brings `spaces` up to date. */
void page_profiler_catch_up(struct page_profiler *profiler);

static inline bool page_profiler_has_lost_faults(const struct page_profiler *profiler)
{
    return profiler->rings.lost || profiler->rings.was_full;
}
