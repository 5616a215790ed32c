#include "holders/residents.h"

#include "base/path.h"
#include "base/sort.h"
#include "heap/probe_share.h"

#include <unistd.h>

enum {
    GROUP_PAGES = 64
};

struct sharer_group {
    uint64_t family, group, epoch;
    struct sharers pages[GROUP_PAGES];
};

struct family_pages {
    uint64_t family;
    size_t eldest;             /* among the processes, plus 1 */
    double proportional, seen; /* bytes of shared pages: by the kernel, and by us */
};

struct region_reading {
    struct resident_process *process;
    const struct heap_layout *layout;
    struct owners *owners;
};

static uint64_t page_bytes(void)
{
    return (uint64_t)getpagesize();
}

static struct path label_of(enum region_use use, const char *name)
{
    if (use == REGION_FILE)
        return path_of("(data of %.200s)", base_name(name));
    if (use == REGION_STACK)
        return path_of("(stacks)");
    return *name ? path_of("%.200s", name) : path_of("(anonymous mappings)");
}

static void add_region(const struct region *region, enum region_use use, const char *name,
                       void *context)
{
    const struct region_reading *reading = context;
    struct resident_process *process = reading->process;
    uint64_t anonymous = region->anonymous_bytes + region->swap_bytes;
    if (!probe_share_add(&process->probes, region, use) && anonymous) {
        *array_push(HEAP_ANALYSIS, &process->regions) = (struct resident_region){
            {region->start, region->end},
            anonymous,
            region->proportional_bytes + region->swap_bytes,
            region->lazy_bytes,
            owners_label(reading->owners, label_of(use, name).text),
            .is_of_file = *region->name == '/',
            .may_share = region->shared_bytes > 0,
            .may_be_allocators =
                use == REGION_ANONYMOUS && reading->layout && reading->layout->owns(region),
            .is_main_heap = same_text(name, "[heap]")};
    }
}

struct residents residents_read(const struct gauge *gauge, const struct heap_layout *layout,
                                struct owners *owners)
{
    struct residents residents = {.sharers = TABLE_OF(HEAP_ANALYSIS, struct sharer_group, pages),
                                  TABLE_OF(HEAP_ANALYSIS, struct family_pages, eldest)};
    tree_for_each(member, gauge->tree) {
        if (member->shares_parents_memory)
            continue;
        struct resident_process *process = array_push(HEAP_ANALYSIS, &residents.processes);
        *process = (struct resident_process){member->serial, member};
        region_uses_visit(member->live_thread, add_region,
                          &(struct region_reading){process, layout, owners});
        reading_subtract(&process->probes, &gauge_process(gauge, member)->added.reading);
    }
    sort_by_key(residents.processes.items, residents.processes.count,
                sizeof(struct resident_process), NULL);
    return residents;
}

void residents_free(struct residents *residents)
{
    array_for_each(struct resident_process, process, &residents->processes) {
        array_free(HEAP_ANALYSIS, &process->regions);
        array_free(HEAP_ANALYSIS, &process->runs);
    }
    array_free(HEAP_ANALYSIS, &residents->processes);
    table_free(&residents->sharers);
    table_free(&residents->families);
}

static struct page history_of(const struct resident_process *process, uint64_t number)
{
    return process->space ? page_table_get(&process->space->pages, number) : (struct page){0};
}

struct sharers *residents_sharers(struct residents *residents,
                                  const struct resident_process *process, uint64_t number)
{
    const uint64_t key[] = {process->member->family, number / GROUP_PAGES,
                            history_of(process, number).epoch};
    return &((struct sharer_group *)table_put(&residents->sharers, key))
                ->pages[number % GROUP_PAGES];
}

/* Reading memory that was never written maps the kernel's one page of zeros, which is nobody's. */
static bool is_zero_page(const struct resident_process *process,
                         const struct resident_region *region, uint64_t number)
{
    struct page page = history_of(process, number);
    return !region->may_share ||
           (page.owner && (page.is_released || page.epoch == process->space->epoch));
}

static void add_page(struct resident_process *process, struct resident_region *region,
                     uint64_t number, bool is_shared)
{
    struct page_run *last =
        region->run_count ? &process->runs.items[process->runs.count - 1] : NULL;
    if (last && last->first + last->count == number && last->is_shared == is_shared) {
        last->count++;
    } else {
        *array_push(HEAP_ANALYSIS, &process->runs) = (struct page_run){number, 1, is_shared};
        region->run_count++;
    }
}

static void read_region(struct residents *residents, struct resident_process *process,
                        struct resident_region *region, struct pagemap *pagemap)
{
    const uint64_t size = page_bytes();
    uint64_t own = 0, shared = 0, first_seen = 0;
    region->first_run = process->runs.count;
    /* A reservation may be vast. Pages of zeros would make the count of those found run ahead. */
    for (uint64_t number = region->range.start / size;
         number < region->range.end / size && own < region->anonymous_bytes; number++) {
        uint64_t entry = pagemap_entry(pagemap, number);
        bool is_shared = !pagemap_is_private(entry);
        if (!pagemap_is_anonymous(entry) || (is_shared && is_zero_page(process, region, number)))
            continue;
        add_page(process, region, number, is_shared);
        *(is_shared ? &shared : &own) += size;
        if (is_shared && !residents_sharers(residents, process, number)->unasked++)
            first_seen += size;
    }
    if (shared && !region->is_of_file) {
        struct family_pages *family = table_find(&residents->families, &process->member->family);
        family->proportional += (double)region->proportional_bytes - (double)own;
        family->seen += (double)first_seen;
    }
}

void residents_read_pages(struct residents *residents, struct address_spaces *spaces)
{
    for (size_t i = 0; i < residents->processes.count; i++) {
        struct resident_process *process = &residents->processes.items[i];
        struct family_pages *family = table_put(&residents->families, &process->member->family);
        struct pagemap pagemap;
        family->eldest = family->eldest ? family->eldest : i + 1;
        process->space = spaces ? address_spaces_get(spaces, process->member->pid) : NULL;
        if (pagemap_open(&pagemap, process->member->live_thread)) {
            array_for_each(struct resident_region, region, &process->regions)
                read_region(residents, process, region, &pagemap);
        }
        pagemap_close(&pagemap);
    }
}

double residents_shared_weight(const struct residents *residents,
                               const struct resident_process *process)
{
    const struct family_pages *family = table_find(&residents->families, &process->member->family);
    return family->seen ? MAX(family->proportional, 0) / family->seen : 1;
}

bool residents_is_eldest(const struct residents *residents, const struct resident_process *process)
{
    const struct family_pages *family = table_find(&residents->families, &process->member->family);
    return process == &residents->processes.items[family->eldest - 1];
}

bool residents_elder_has(const struct residents *residents, const struct resident_process *process,
                         uint64_t number)
{
    const struct family_pages *family = table_find(&residents->families, &process->member->family);
    const struct resident_process *eldest = &residents->processes.items[family->eldest - 1];
    size_t count =
        keys_below(&(struct keys){eldest->runs.items, eldest->runs.count, sizeof(struct page_run)},
                   number + 1);
    const struct page_run *run = count ? &eldest->runs.items[count - 1] : NULL;
    return eldest != process && run && number < run->first + run->count;
}
