#include "footprint/ram_mappings.h"

#include "process/pagemap.h"

#include <unistd.h>

/* Reading the page map of more would take over a second. */
#define SEARCHED_BYTES_MAX (256 * GIB)
/* The kernel's counters are off by this much, so less is no sign of an unknown mapping. */
#define UNEXPLAINED_STEP_BYTES (256 * KIB)

static uint64_t pages_in(uint64_t bytes)
{
    return bytes / (uint64_t)getpagesize();
}

static uint64_t end_of(uint64_t start, uint64_t length)
{
    uint64_t page = (uint64_t)getpagesize();
    return add_saturating(add_saturating(start, length), page - 1) / page * page;
}

static size_t first_ending_after(const struct ram_mappings *mappings, uint64_t address)
{
    size_t low = 0, high = mappings->list.count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (mappings->list.items[middle].end > address)
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

/* The positions of those that have a part in a range. */
struct overlap {
    size_t first, end;
};

static struct overlap overlap_of(const struct ram_mappings *mappings, uint64_t start, uint64_t end)
{
    size_t first = first_ending_after(mappings, start), last = first;
    while (start < end && last < mappings->list.count && mappings->list.items[last].start < end)
        last++;
    return (struct overlap){first, last};
}

static struct ram_mapping part_of(struct ram_mapping mapping, uint64_t start, uint64_t end)
{
    start = MAX(start, mapping.start);
    mapping.offset += start - mapping.start;
    mapping.start = start;
    mapping.end = MAX(start, MIN(end, mapping.end));
    return mapping;
}

const struct ram_mapping *ram_mappings_find(const struct ram_mappings *mappings, uint64_t start,
                                            uint64_t length)
{
    size_t at = first_ending_after(mappings, start);
    return length && at < mappings->list.count &&
                   mappings->list.items[at].start < add_saturating(start, length)
               ? &mappings->list.items[at]
               : NULL;
}

uint64_t ram_mappings_extent(const struct ram_mappings *mappings, uint64_t start)
{
    const struct ram_mapping *first = ram_mappings_find(mappings, start, 1), *last = first, *next;
    while (last && (next = ram_mappings_find(mappings, last->end, 1)) &&
           next->key.device == first->key.device && next->key.inode == first->key.inode &&
           next->offset > last->offset)
        last = next;
    return last ? last->end - start : 0;
}

static void hold(struct ram_files *files, struct ram_mappings *mappings,
                 const struct ram_mapping *mapping)
{
    ram_files_map(files, mapping->key);
    mappings->mapped_bytes += mapping->end - mapping->start;
}

/* The new ones are held before the old let go, so that a file which stays is never forgotten. */
static void replace(struct ram_files *files, struct ram_mappings *mappings, uint64_t start,
                    uint64_t end, struct ram_mapping added)
{
    struct overlap old = overlap_of(mappings, start, end);
    struct ram_mapping pieces[3] = {[1] = added};
    if (old.first < old.end) {
        pieces[0] = part_of(mappings->list.items[old.first], 0, start);
        pieces[2] = part_of(mappings->list.items[old.end - 1], end, UINT64_MAX);
    }
    size_t count = 0, after = mappings->list.count - old.end;
    for (size_t i = 0; i < LENGTH(pieces); i++) {
        if (pieces[i].start < pieces[i].end) {
            hold(files, mappings, &pieces[i]);
            pieces[count++] = pieces[i];
        }
    }
    if (!count && old.first == old.end)
        return;
    for (size_t i = old.first; i < old.end; i++) {
        mappings->mapped_bytes -= mappings->list.items[i].end - mappings->list.items[i].start;
        ram_files_unmap(files, mappings->list.items[i].key);
    }
    (void)array_extend(HEAP_ANALYSIS, &mappings->list, count);
    struct ram_mapping *place = mappings->list.items + old.first;
    memmove(place + count, mappings->list.items + old.end, after * sizeof *place);
    memcpy(place, pieces, count * sizeof *place);
    mappings->list.count = old.first + count + after;
    mappings->looked_at_bytes = 0;
}

void ram_mappings_add(struct ram_files *files, struct ram_mappings *mappings,
                      struct ram_mapping mapping)
{
    mapping.end = end_of(mapping.end, 0);
    replace(files, mappings, mapping.start, mapping.end, mapping);
}

void ram_mappings_cut(struct ram_files *files, struct ram_mappings *mappings, uint64_t start,
                      uint64_t length)
{
    replace(files, mappings, start, end_of(start, length), (struct ram_mapping){0});
}

void ram_mappings_move(struct ram_files *files, struct ram_mappings *mappings,
                       const struct new_mapping *moved, uint64_t address)
{
    const struct ram_mapping *old = ram_mappings_find(mappings, moved->old_start, 1);
    if (!old) {
        ram_mappings_cut(files, mappings, address, moved->length);
        return;
    }
    struct ram_mapping mapping = {old->key, address, address + moved->length,
                                  .offset = old->offset + moved->old_start - old->start};
    ram_files_map(files, mapping.key); /* so that it lasts through the move */
    ram_mappings_cut(files, mappings, moved->old_start, moved->old_length);
    ram_mappings_add(files, mappings, mapping);
    ram_files_unmap(files, mapping.key);
}

static void append(struct ram_files *files, struct ram_mappings *mappings,
                   struct ram_mapping mapping)
{
    hold(files, mappings, &mapping);
    *array_push(HEAP_ANALYSIS, &mappings->list) = mapping;
}

struct ram_mappings ram_mappings_inherit(struct ram_files *files, const struct ram_mappings *parent)
{
    struct ram_mappings child = {.is_stale = parent->is_stale};
    array_for_each(const struct ram_mapping, mapping, &parent->list)
        append(files, &child, *mapping);
    return child;
}

void ram_mappings_drop(struct ram_files *files, struct ram_mappings *mappings)
{
    array_for_each(const struct ram_mapping, mapping, &mappings->list)
        ram_files_unmap(files, mapping->key);
    array_free(HEAP_ANALYSIS, &mappings->list);
    *mappings = (struct ram_mappings){0};
}

struct renewal {
    struct ram_files *files;
    const struct ram_mappings *old;
    struct ram_mappings found;
    pid_t tid;
};

static void add_region(const struct region *region, void *context)
{
    struct renewal *renewal = context;
    const struct ram_mapping *old = ram_mappings_find(renewal->old, region->start, 1);
    struct ram_mapping mapping = {.start = region->start, region->end, region->offset};
    /* The list may change while it is read, and then repeats itself. */
    if (!ram_mappings_find(&renewal->found, region->start, UINT64_MAX) &&
        ram_files_key_of(renewal->files, renewal->tid, region, old ? &old->key : NULL,
                         &mapping.key))
        append(renewal->files, &renewal->found, mapping);
}

bool ram_mappings_renew(struct ram_files *files, struct ram_mappings *mappings, pid_t tid)
{
    unsigned under_way = mappings->unmappings_under_way;
    struct renewal renewal = {files, mappings, {.is_stale = under_way, under_way}, tid};
    if (!mappings->is_stale)
        return true;
    if (!proc_regions(tid, false, add_region, &renewal))
        return false;
    ram_mappings_drop(files, mappings);
    *mappings = renewal.found;
    return true;
}

struct search {
    struct ram_files *files;
    const struct ram_mapping *mapping;
    uint64_t pages;
};

static void see_page(uint64_t position, uint64_t entry, void *context)
{
    struct search *search = context;
    if (entry & PAGE_IS_OF_FILE) {
        ram_files_see_page(search->files, search->mapping->key,
                           pages_in(search->mapping->offset) + position);
        search->pages++;
    }
}

static void look_for_pages(struct ram_files *files, struct ram_mapping *mapping, pid_t tid,
                           uint64_t start, uint64_t end)
{
    if (mapping->whole_since == files->removals + 1 || !ram_files_need_pages(files, mapping->key))
        return;
    struct ram_mapping part = part_of(*mapping, start, end);
    struct search search = {files, &part};
    if (part.end - part.start > SEARCHED_BYTES_MAX)
        files->is_incomplete = true;
    else if (!pagemap_visit(tid, part.start, part.end - part.start, see_page, &search))
        files->is_incomplete |= proc_resident(tid, &(struct resident){0});
    if (search.pages == pages_in(mapping->end - mapping->start))
        mapping->whole_since = files->removals + 1;
}

void ram_mappings_look(struct ram_files *files, struct ram_mappings *mappings, pid_t tid,
                       const struct resident *resident)
{
    /* A private mapping of such a file, as of a program on tmpfs, is made without a trap. */
    uint64_t unexplained =
        resident->shared_bytes - MIN(resident->shared_bytes, mappings->mapped_bytes);
    mappings->is_stale |= unexplained > mappings->unexplained_bytes + UNEXPLAINED_STEP_BYTES;
    if (mappings->is_stale) {
        files->is_incomplete |= !ram_mappings_renew(files, mappings, tid) &&
                                resident->shared_bytes && proc_resident(tid, &(struct resident){0});
        mappings->unexplained_bytes =
            resident->shared_bytes - MIN(resident->shared_bytes, mappings->mapped_bytes);
    }
    uint64_t bytes = resident->shared_bytes + resident->hugetlb_bytes;
    if (bytes &&
        (bytes != mappings->looked_at_bytes || files->removals != mappings->looked_at_removals)) {
        array_for_each(struct ram_mapping, mapping, &mappings->list)
            look_for_pages(files, mapping, tid, 0, UINT64_MAX);
    }
    mappings->looked_at_bytes = bytes;
    mappings->looked_at_removals = files->removals;
}

uint64_t ram_mappings_look_at(struct ram_files *files, struct ram_mappings *mappings, pid_t tid,
                              uint64_t start, uint64_t length)
{
    ram_mappings_renew(files, mappings, tid);
    uint64_t bytes = 0, end = end_of(start, length);
    struct overlap overlap = overlap_of(mappings, start, end);
    for (size_t i = overlap.first; i < overlap.end; i++) {
        struct ram_mapping *mapping = &mappings->list.items[i];
        look_for_pages(files, mapping, tid, start, end);
        ram_files_measure_one(files, mapping->key);
        bytes += ram_files_bytes_of(files, mapping->key);
        mappings->looked_at_bytes = 0;
    }
    return bytes;
}

void ram_mappings_punch(struct ram_files *files, struct ram_mappings *mappings, uint64_t start,
                        uint64_t length)
{
    uint64_t end = end_of(start, length);
    struct overlap overlap = overlap_of(mappings, start, end);
    for (size_t i = overlap.first; i < overlap.end; i++) {
        struct ram_mapping part = part_of(mappings->list.items[i], start, end);
        ram_files_remove_pages(files, part.key, pages_in(part.offset),
                               pages_in(part.offset + part.end - part.start));
        ram_files_measure_one(files, part.key);
    }
}
