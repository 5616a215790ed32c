#include "heap/region_uses.h"

#include "allocators/probe/ledger.h"

#define GUARD_BYTES_MAX MIB

struct sorting {
    region_use_visitor *visit;
    void *context;
    struct region previous;
};

static bool is_probes_file(const char *name)
{
    return strstr(name, LEDGER_NAME) || ends_with(name, "/mapbench/probe.so");
}

static bool is_guard(const struct region *region)
{
    return !*region->name && starts_with(region->permissions, "---") &&
           region->end - region->start <= GUARD_BYTES_MAX;
}

static bool is_data(const struct region *region)
{
    return *region->name == '/' && starts_with(region->permissions, "rw-p");
}

/* The flags "rr" and "sr" are ADVICE_OF_PROBE and ADVICE_OF_PROGRAM; "nh" comes with MAP_STACK. */
static enum region_use use_of(const struct region *region, const struct region *previous)
{
    bool follows = !*region->name && region->start == previous->end;
    bool is_marked = strstr(region->flags, " rr ");
    if (is_marked && starts_with(base_name(region->name), "libc.so"))
        return REGION_PATCHED;
    if (*region->name == '/')
        return is_probes_file(region->name) ? REGION_PROBE : REGION_FILE;
    /* A program may give the same advice, but hardly to what it neither reserves nor dumps. */
    if (is_marked && ((strstr(region->flags, " nr ") && strstr(region->flags, " dd ")) ||
                      (follows && is_probes_file(previous->name))))
        return REGION_PROBE;
    if (strstr(region->flags, " sr "))
        return REGION_PROGRAM;
    if (starts_with(region->name, "[stack") || (follows && is_guard(previous)) ||
        (!*region->name && strstr(region->flags, " nh ")))
        return REGION_STACK;
    if (follows && is_data(previous))
        return REGION_FILE;
    return REGION_ANONYMOUS;
}

static void sort_region(const struct region *region, void *context)
{
    struct sorting *sorting = context;
    if (region->start < sorting->previous.end)
        return; /* the kernel lists a mapping again if it grows between two reads */
    enum region_use use = use_of(region, &sorting->previous);
    sorting->visit(region, use,
                   use == REGION_FILE && !*region->name ? sorting->previous.name : region->name,
                   sorting->context);
    sorting->previous = *region;
}

bool region_uses_visit(pid_t tid, region_use_visitor *visit, void *context)
{
    return proc_regions(tid, true, sort_region, &(struct sorting){visit, context});
}
