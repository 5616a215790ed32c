/* Who owns the footprint at one moment. The kernel says which pages are there, and which shared. */
#pragma once

#include "footprint/gauge.h"
#include "pages/address_spaces.h"
#include "pages/programs.h"

struct owned_bytes {
    uint64_t owner;
    double bytes, copied_by, copied_from;
};

/* It holds a reference to each of its owners. All zero was never taken. */
struct page_census {
    struct table owned;  /* of struct owned_bytes */
    struct table places; /* of struct placed_bytes: the binaries' own data */
    struct footprint footprint;
    double shared_bytes; /* of those that have an owner, the ones in RAM files */
    double seconds;      /* since the start */
};

struct page_census page_census_take(struct address_spaces *spaces, struct programs *programs,
                                    const struct gauge *gauge, const struct footprint *footprint);
void page_census_free(struct page_census *census, struct owners *owners);

/* What explains pages without an owner, at most, where a process was already running. */
struct unseen {
    uint64_t earlier_bytes, lost_bytes;
};

#define EARLIER_PAGES "(from before it was watched)"

/* Adds the stacks, and rows for the rest, so that they add up to the footprint. */
void page_census_write(const struct page_census *census, const struct owners *owners,
                       struct unseen unseen, struct raw_profile *profile);

/* Adds what each stack has gained. */
void page_census_write_growth(const struct page_census *census, const struct page_census *earlier,
                              const struct owners *owners, struct raw_profile *profile);
