#include "process/pagemap.h"

#include "base/file.h"
#include "base/path.h"

#include <fcntl.h>
#include <unistd.h>

bool pagemap_open(struct pagemap *pagemap, pid_t tid)
{
    pagemap->fd = open(path_of("/proc/%d/pagemap", (int)tid).text, O_RDONLY | O_CLOEXEC);
    pagemap->first = UINT64_MAX / 2;
    return pagemap->fd >= 0;
}

void pagemap_close(struct pagemap *pagemap)
{
    file_close(pagemap->fd);
}

/* Entries that cannot be read are those of absent pages. */
static void read_entries(struct pagemap *pagemap, uint64_t first, uint64_t count)
{
    size_t size = MIN(count, LENGTH(pagemap->entries)) * sizeof(uint64_t);
    ssize_t got = file_read_at(pagemap->fd, pagemap->entries, size, first * sizeof(uint64_t));
    size_t filled = (size_t)MAX(got, 0);
    memset((char *)pagemap->entries + filled, 0, size - filled);
    pagemap->first = first;
}

uint64_t pagemap_entry(struct pagemap *pagemap, uint64_t page)
{
    if (page - pagemap->first >= LENGTH(pagemap->entries))
        read_entries(pagemap, page - page % LENGTH(pagemap->entries), UINT64_MAX);
    return pagemap->entries[page - pagemap->first];
}

bool pagemap_visit(pid_t tid, uint64_t start, uint64_t length,
                   void (*visit)(uint64_t position, uint64_t entry, void *context), void *context)
{
    struct pagemap pagemap;
    uint64_t page = (uint64_t)getpagesize(), pages = round_up(length, page) / page;
    bool is_open = pagemap_open(&pagemap, tid);
    for (uint64_t i = 0; is_open && i < pages; i++) {
        if (i % LENGTH(pagemap.entries) == 0)
            read_entries(&pagemap, start / page + i, pages - i);
        uint64_t entry = pagemap.entries[i % LENGTH(pagemap.entries)];
        if (entry & (PAGE_IS_RESIDENT | PAGE_IS_SWAPPED))
            visit(i, entry, context);
    }
    pagemap_close(&pagemap);
    return is_open;
}
