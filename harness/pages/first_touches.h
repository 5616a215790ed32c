/* The footprint at one moment, by who touched each page first: the profile that is called pages. */
#pragma once

#include "pages/page_table.h"
#include "profile/raw_profile.h"

/* It holds a reference to each of its owners. */
struct first_touches {
    struct owners *owners;
    struct table owned;
    struct table places; /* of struct placed_bytes: the binaries' own data */
};

struct first_touches first_touches_new(struct owners *owners);
void first_touches_free(struct first_touches *touches);

/* `copied_from` is the owner of what it is a copy of, or 0. */
void first_touches_add(struct first_touches *touches, uint32_t owner, uint32_t copied_from,
                       double bytes);
void first_touches_add_data(struct first_touches *touches, uint64_t place, double bytes);

void first_touches_write(const struct first_touches *touches, struct raw_profile *profile);

/* Adds what each stack has gained. */
void first_touches_write_growth(const struct first_touches *touches,
                                const struct first_touches *earlier, struct raw_profile *profile);
