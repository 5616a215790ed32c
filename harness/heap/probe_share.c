#include "heap/probe_share.h"

#include <unistd.h>

bool probe_share_add(struct reading *share, const struct region *region, enum region_use use)
{
    if (use != REGION_PROBE && use != REGION_PATCHED)
        return false;
    uint64_t anonymous = MIN(region->anonymous_bytes, region->proportional_bytes);
    uint64_t own = MIN(anonymous, region->unshared_dirty_bytes);
    /* Each page may need a table of its own, up to as many as span the region. */
    uint64_t tables = MIN(region->resident_bytes, (region->end - region->start) /
                                                      ((uint64_t)getpagesize() / sizeof(uint64_t)));
    reading_add(share, &(struct reading){{{[PART_PRIVATE] = own,
                                           [PART_INHERITED] = anonymous - own,
                                           [PART_PAGE_TABLES] = tables,
                                           [PART_SWAP] = region->swap_bytes}},
                                         {region->proportional_bytes, anonymous}});
    return true;
}

static void add_region(const struct region *region, enum region_use use, const char *name,
                       void *share)
{
    (void)name;
    probe_share_add(share, region, use);
}

bool probe_share_read(pid_t tid, struct reading *share)
{
    *share = (struct reading){0};
    return region_uses_visit(tid, add_region, share);
}
