/* Addresses, as ascending ranges. */
#pragma once

#include "heap/live_heap.h"

/* All zero is empty. */
struct range_set {
    ARRAY(struct range) list;
};

void range_set_free(struct range_set *set);

/* The range must lie above all earlier ones. */
void range_set_add(struct range_set *set, struct range range);

/* The first stretch of `within` that is in the set. It is empty if there is none. */
struct range range_set_first(const struct range_set *set, struct range within);

uint64_t range_set_bytes(const struct range_set *set, struct range within);
