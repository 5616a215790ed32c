#include "heap/rss_parts.h"

#include "allocators/probe/ledger.h"
#include "process/proc.h"

#define GUARD_BYTES_MAX MIB

struct sorting {
    struct rss_parts parts;
    uint64_t previous_end, ledger_bytes;
    bool follows_guard, follows_data, follows_probe;
};

static void sort_region(const struct region *region, void *context)
{
    struct sorting *sorting = context;
    struct rss_parts *parts = &sorting->parts;
    if (region->start < sorting->previous_end)
        return; /* the kernel lists a mapping again if it grows between two reads */
    const char *name = region->name;
    bool is_file = *name == '/', touches = region->start == sorting->previous_end;
    /* The flags are ADVICE_OF_PROBE and ADVICE_OF_PROGRAM; "nh" comes with MAP_STACK. */
    bool is_probe = is_file ? strstr(name, LEDGER_NAME) || ends_with(name, "/mapbench/probe.so")
                            : strstr(region->flags, " rr ") || (touches && sorting->follows_probe);
    uint64_t *part = &parts->allocator_overhead;
    if (starts_with(name, "[stack") ||
        (!*name && !strstr(region->flags, " sr ") &&
         (strstr(region->flags, " nh ") || (touches && sorting->follows_guard))))
        part = &parts->stacks;
    else if (is_file || strstr(region->flags, " sr ") ||
             (!*name && touches && sorting->follows_data))
        part = &parts->other_anonymous;
    sorting->ledger_bytes += strstr(name, LEDGER_NAME) ? region->resident_bytes : 0;
    if (!is_probe) {
        *part += region->anonymous_bytes;
        parts->files += region->resident_bytes - region->anonymous_bytes;
    }
    sorting->previous_end = region->end;
    sorting->follows_guard = !*name && starts_with(region->permissions, "---") &&
                             region->end - region->start <= GUARD_BYTES_MAX;
    sorting->follows_data = is_file && starts_with(region->permissions, "rw-p");
    sorting->follows_probe = sorting->follows_data && is_probe;
}

struct rss_parts rss_parts_read(pid_t tid, uint64_t shared_bytes)
{
    struct sorting sorting = {0};
    proc_regions(tid, true, sort_region, &sorting);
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
