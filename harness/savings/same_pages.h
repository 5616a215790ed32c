/* Finds the private pages that an earlier process has too, wherever they lie. */
#pragma once

#include "base/table.h"
#include "savings/contents.h"

struct same_pages {
    struct table pages;
    uint32_t process; /* the one at hand, counted from 1 */
    bool is_eldest;
};

struct same_pages same_pages_new(void);
void same_pages_free(struct same_pages *same);

void same_pages_next_process(struct same_pages *same, bool is_eldest);

struct page_match {
    uint32_t processes; /* that have the page so far, if this one's could be shared; or 0 */
    bool is_parents;    /* the eldest of a family has it, at this very address */
};

/* Each page of an earlier process stands in for only one of this one's, and zeros for none. */
struct page_match same_pages_add(struct same_pages *same, struct contents *contents,
                                 struct range page);
