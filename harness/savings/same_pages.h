/* Finds the private pages that an earlier process has too, wherever they lie. */
#pragma once

#include "base/table.h"
#include "savings/contents.h"

struct same_pages {
    struct table pages;
    uint32_t process; /* the one at hand, counted from 1 */
};

struct same_pages same_pages_new(void);
void same_pages_free(struct same_pages *same);

void same_pages_next_process(struct same_pages *same);

/*
 * Returns the number of processes so far that have the page, if this one's could be shared; or 0.
 * Each page of an earlier process stands in for only one of this one's, and zeros for none.
 */
uint32_t same_pages_add(struct same_pages *same, struct contents *contents, struct range page);
