/* A set of page numbers, however far apart. */
#pragma once

#include "base/table.h"

struct page_set {
    struct table words;
    uint64_t count;
};

struct page_set page_set_new(void);
void page_set_free(struct page_set *set); /* leaves it empty and usable */

void page_set_add(struct page_set *set, uint64_t page);

/* From `first` up to, but not including, `end`. */
void page_set_remove(struct page_set *set, uint64_t first, uint64_t end);
