/* Who owns each page of one address space or file. Tables share their blocks after a fork. */
#pragma once

#include "pages/owners.h"

enum {
    BLOCK_PAGES = 512,
    PAGE_PLACES = 4096,
};

/* All zero is a page that nobody was seen to touch. */
struct page {
    uint32_t owner;
    uint32_t copied_from; /* of the page that this is a copy of, or 0 */
    uint32_t epoch : 18;  /* of its space when it was touched; each fork begins a new one */
    uint32_t place : 12;  /* where it was touched, of PAGE_PLACES */
    bool is_released : 1; /* it is about to go, or is only the zero page */
    bool is_lazy : 1;     /* the kernel may take it, unless it has been written since */
};

struct page_block {
    uint32_t tables; /* that use it */
    uint32_t owned;  /* of its pages */
    struct page pages[BLOCK_PAGES];
};

struct numbered_block {
    uint64_t number;
    struct page_block *block;
};

struct page_table {
    struct owners *owners;
    struct table blocks; /* of struct numbered_block */
};

struct page_table page_table_new(struct owners *owners);
struct page_table page_table_copy(const struct page_table *original);
void page_table_free(struct page_table *table);

/* Pages go by their number. */
struct page page_table_get(const struct page_table *table, uint64_t number);
void page_table_set(struct page_table *table, uint64_t number, struct page page);

typedef struct page page_changer(uint64_t number, struct page page, void *context);

/* Replaces each page with an owner in the range by what `change` returns. */
void page_table_change(struct page_table *table, uint64_t first, uint64_t count,
                       page_changer *change, void *context);

static inline bool page_is_in_use(struct page page)
{
    return page.owner && !page.is_released;
}

/* Whether two related processes that have these at one address have the very same page. */
static inline bool pages_are_one(struct page a, struct page b)
{
    return a.owner == b.owner && a.epoch == b.epoch;
}
