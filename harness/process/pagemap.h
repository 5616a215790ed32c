/* What the kernel says of each page of a process. */
#pragma once

#include "base/util.h"

#include <sys/types.h>

#define PAGE_IS_UNSHARED ((uint64_t)1 << 56)
#define PAGE_IS_OF_FILE ((uint64_t)1 << 61)
#define PAGE_IS_SWAPPED ((uint64_t)1 << 62)
#define PAGE_IS_RESIDENT ((uint64_t)1 << 63)

struct pagemap {
    int fd;
    uint64_t first; /* the page of the first entry */
    uint64_t entries[512];
};

/* Close it even after a failure. */
bool pagemap_open(struct pagemap *pagemap, pid_t tid);
void pagemap_close(struct pagemap *pagemap);

/* By the page's number. Neighbours are read along with it. */
uint64_t pagemap_entry(struct pagemap *pagemap, uint64_t page);

/* The zero page counts too, as one that is shared. */
static inline bool pagemap_is_anonymous(uint64_t entry)
{
    return entry & (PAGE_IS_RESIDENT | PAGE_IS_SWAPPED) && !(entry & PAGE_IS_OF_FILE);
}

static inline bool pagemap_is_private(uint64_t entry)
{
    return pagemap_is_anonymous(entry) && entry & (PAGE_IS_UNSHARED | PAGE_IS_SWAPPED);
}

/* Visits the entry of each page that is resident or swapped, by its position in the range. */
bool pagemap_visit(pid_t tid, uint64_t start, uint64_t length,
                   void (*visit)(uint64_t position, uint64_t entry, void *context), void *context);
