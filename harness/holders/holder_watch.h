/* Watches one execution, and takes a census at its peak, at its end and along a server's way. */
#pragma once

#include "holders/process_census.h"
#include "results/result.h"

struct holder_plan {
    bool is_attached, is_server, profiles_pages;
    const struct allocator *allocator; /* NULL if nothing is preloaded */
    uint64_t expected_peak_bytes;      /* of the footprint, in an earlier execution; or 0 */
    struct object_source objects;
    struct caller_source callers;
    struct runtime_frames *frames; /* gets the names of generated code */
    /*
     * If set, it is called while the tree is still, after each census that is the best of the peak
     * so far. The last call is the one of the peak. With an expected peak there are only a few.
     */
    void (*at_peak)(void *context, const struct census_sources *sources,
                    const struct residents *residents, const struct census *census);
    void *context;
};

struct holder_watch;

struct holder_watch *holder_watch_new(struct holder_plan plan);
void holder_watch_free(struct holder_watch *watch);

bool holder_watch_profiles_pages(const struct holder_watch *watch);

/* Adds its observers. `accounts` may be NULL; if not, leave them before they are closed. */
void holder_watch_join(struct holder_watch *watch, const struct accounts *accounts,
                       struct observers *observers);
void holder_watch_leave(struct holder_watch *watch);

/* Adds the modules of its frames, those of the probe among them, and the program's name. */
void holder_watch_list_modules(const struct holder_watch *watch, struct raw_profile *profile);

/* One that was never taken has no amounts. */
struct holder_profiles {
    struct raw_profile holders[HOLDER_MOMENTS];
    struct raw_profile pages, page_growth; /* by first touch */
    bool has_lost_faults;
};

/* Fails if pages could not be profiled, but fills in the rest. */
bool holder_watch_finish(const struct holder_watch *watch, double ready_seconds,
                         struct holder_profiles *profiles, struct error *error);
void holder_profiles_free(struct holder_profiles *profiles);
