/* Watches a tree's page faults and system calls, and says who owns its footprint at the peak. */
#pragma once

#include "base/error.h"
#include "profile/raw_profile.h"
#include "watch/observers.h"

struct page_profiler;

/* An attached tree is not traced: it is never stopped, and its events may be lost. */
struct page_profiler *page_profiler_new(bool is_attached, bool is_server);

/* It borrows the profiler. */
struct observer page_profiler_observer(struct page_profiler *profiler);

struct page_profiles {
    struct raw_profile peak;
    struct raw_profile growth; /* of a server, from `steady_seconds` on; else empty */
};

/* Frees the profiler. Fails if a traced tree lost an event. Free the profiles even then. */
bool page_profiler_finish(struct page_profiler *profiler, double steady_seconds,
                          struct page_profiles *profiles, struct error *error);
