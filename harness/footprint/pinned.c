#include "footprint/pinned.h"

#include "footprint/page_set.h"
#include "process/pagemap.h"

#include <unistd.h>

struct pinned_file {
    uint64_t device, inode;
    struct page_set pages;
};

struct pinned pinned_new(void)
{
    return (struct pinned){TABLE_OF(HEAP_ANALYSIS, struct pinned_file, pages)};
}

void pinned_free(struct pinned *pinned)
{
    for (size_t i = 0; i < pinned->files.count; i++)
        page_set_free(&((struct pinned_file *)table_at(&pinned->files, i))->pages);
    table_free(&pinned->files);
}

struct search {
    struct pinned *pinned;
    struct ram_devices *devices;
    pid_t tid;
    /* Of the region at hand. */
    struct page_set *pages;
    uint64_t first_page, copies;
};

static void add_locked(uint64_t position, uint64_t entry, void *context)
{
    struct search *search = context;
    if (entry & PAGE_IS_OF_FILE)
        page_set_add(search->pages, search->first_page + position);
}

/* One that is shared since a fork lies at the same place in each process. */
static void add_hugetlb(uint64_t position, uint64_t entry, void *context)
{
    struct search *search = context;
    if (pagemap_is_private(entry))
        search->copies++;
    else if (pagemap_is_anonymous(entry))
        page_set_add(search->pages, search->first_page + position);
}

static void add_region(const struct region *region, void *context)
{
    struct search *search = context;
    bool is_hugetlb = strstr(region->flags, " ht ");
    if (is_hugetlb ? region->permissions[3] != 'p'
                   : !strstr(region->flags, " lo ") || !region->inode ||
                         ram_devices_include(search->devices, search->tid, region->device))
        return;
    struct pinned_file *file =
        table_put(&search->pinned->files, &(struct pinned_file){region->device, region->inode});
    if (!file->pages.words.item_size)
        file->pages = page_set_new();
    uint64_t page = (uint64_t)getpagesize(), before = file->pages.count;
    search->pages = &file->pages;
    search->first_page = region->offset / page;
    search->copies = 0;
    pagemap_visit(search->tid, region->start, region->end - region->start,
                  is_hugetlb ? add_hugetlb : add_locked, search);
    *(is_hugetlb ? &search->pinned->hugetlb_bytes : &search->pinned->locked_bytes) +=
        (file->pages.count - before + search->copies) * page;
}

bool pinned_add(struct pinned *pinned, struct ram_devices *devices, pid_t tid,
                const struct resident *resident)
{
    return !pinned_ceiling(resident) ||
           proc_regions(tid, true, add_region, &(struct search){pinned, devices, tid});
}
