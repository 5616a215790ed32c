#include "heap/rss_parts.h"

#include "allocators/probe/ledger.h"
#include "heap/region_uses.h"

struct sorting {
    struct rss_parts parts;
    uint64_t ledger_bytes;
};

static void sort_region(const struct region *region, enum region_use use, const char *name,
                        void *context)
{
    struct sorting *sorting = context;
    struct rss_parts *parts = &sorting->parts;
    sorting->ledger_bytes += strstr(name, LEDGER_NAME) ? region->resident_bytes : 0;
    parts->files += use == REGION_PATCHED ? region->resident_bytes : 0;
    if (use == REGION_PROBE || use == REGION_PATCHED)
        return;
    *(use == REGION_STACK       ? &parts->stacks
      : use == REGION_ANONYMOUS ? &parts->allocator_overhead
                                : &parts->other_anonymous) += region->anonymous_bytes;
    parts->files += region->resident_bytes - region->anonymous_bytes;
}

struct rss_parts rss_parts_read(pid_t tid, uint64_t shared_bytes)
{
    struct sorting sorting = {0};
    region_uses_visit(tid, sort_region, &sorting);
    sorting.parts.shared =
        MIN(shared_bytes - MIN(shared_bytes, sorting.ledger_bytes), sorting.parts.files);
    sorting.parts.files -= sorting.parts.shared;
    return sorting.parts;
}

uint64_t rss_parts_sum(const struct rss_parts *parts)
{
    return parts->heap + parts->allocator_overhead + parts->other_anonymous + parts->stacks +
           parts->files + parts->shared;
}
