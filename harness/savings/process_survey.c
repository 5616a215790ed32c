#include "savings/process_survey.h"

#include "base/sort.h"
#include "savings/block_tally.h"
#include "savings/duplicates.h"
#include "savings/earlier_writes.h"

#include <unistd.h>

#define LISTED_AT_ONCE (256 * KIB) /* of addresses, whose blocks are read */

struct same_page {
    uint64_t address;
    struct page_match match;
};

struct visit {
    struct survey *survey;
    const struct census_sources *sources;
    struct surveyed_process process;
    struct live_heap live;
    struct contents contents;
    struct block_index index;
    struct range_set same, unclaimed; /* each page that is there is in one of them */
    struct range_set in_blocks;       /* the pages that blocks lie on */
    ARRAY(struct same_page) same_list;
    struct stack_owners stack_owners; /* the survey keeps the owners themselves */
};

uint32_t survey_adopt_owner(struct survey *survey, const struct owner *owner)
{
    return owner->depth ? owners_add(&survey->owners, owner->root, owner->frames, owner->depth)
                        : owners_label(&survey->owners, owner->root ? owner->root : "(no stack)");
}

static uint32_t owner_of_stack(struct visit *visit, uint32_t id)
{
    return stack_owners_get(&visit->stack_owners, &visit->survey->owners, &visit->live, id);
}

static void read_live(void *live, uint64_t address, void *to, size_t size)
{
    live_heap_read(live, address, to, size);
}

static struct range range_of(const struct page_run *run)
{
    const uint64_t page = (uint64_t)getpagesize();
    return (struct range){run->first * page, (run->first + run->count) * page};
}

static void sort_pages(struct visit *visit)
{
    const uint64_t page_bytes = (uint64_t)getpagesize();
    struct same_pages *same = visit->process.same;
    array_for_each(const struct page_run, run, &visit->process.resident->runs)
        range_set_add(&visit->contents.present, range_of(run));
    array_for_each(const struct page_run, run, &visit->process.resident->runs) {
        bool is_new = same && (!run->is_shared || visit->process.is_eldest);
        for (uint64_t at = range_of(run).start; at < range_of(run).end; at += page_bytes) {
            struct range page = {at, at + page_bytes};
            struct page_match match =
                is_new ? same_pages_add(same, &visit->contents, page) : (struct page_match){0};
            bool is_same = match.processes && !run->is_shared;
            range_set_add(is_same ? &visit->same : &visit->unclaimed, page);
            if (is_same)
                *array_push(HEAP_ANALYSIS, &visit->same_list) = (struct same_page){at, match};
        }
    }
}

/* `is_own` if the process is known to have allocated the range itself. */
static void add_same(struct visit *visit, uint32_t owner, struct range range, bool is_own)
{
    struct range first = range_set_first(&visit->same, range);
    if (first.start == first.end)
        return;
    const struct same_page *list = visit->same_list.items;
    size_t at =
        keys_below(&(struct keys){list, visit->same_list.count, sizeof *list}, first.start + 1) - 1;
    struct page_savings *pages = survey_pages(visit->survey, owner);
    uint64_t bytes = range_set_bytes(&visit->same, range);
    pages->same_bytes += bytes;
    pages->copied_bytes += list[at].match.is_parents && !is_own ? bytes : 0;
    pages->processes = MAX(pages->processes, list[at].match.processes);
}

static void add_block(struct visit *visit, const struct live_block *block)
{
    const uint64_t page = (uint64_t)getpagesize();
    struct range extent = visit->sources->layout->extent_of(block);
    uint32_t owner = owner_of_stack(visit, block->stack);
    size_t count = visit->in_blocks.list.count;
    struct range pages = {MAX(extent.start - extent.start % page,
                              count ? visit->in_blocks.list.items[count - 1].end : 0),
                          round_up(extent.end, page)};
    if (pages.start < pages.end)
        range_set_add(&visit->in_blocks, pages);
    add_same(visit, owner, extent, !block->is_inherited);
    if (!block->is_inherited || visit->process.is_eldest)
        block_index_add(&visit->index, block, owner);
}

/* Only where there are pages, since a block without any has nothing to save. */
static void list_blocks(struct visit *visit)
{
    struct live_blocks found = {0};
    uint64_t listed = 0, last = 0;
    array_for_each(const struct range, stretch, &visit->contents.present.list) {
        for (listed = MAX(listed, stretch->start); listed < stretch->end;
             listed += LISTED_AT_ONCE) {
            live_heap_find(&visit->live, (struct range){listed, listed + LISTED_AT_ONCE}, &found);
            array_for_each(const struct live_block, block, &found.list) {
                if (block->is_object || block->address < last)
                    continue;
                add_block(visit, block);
                last = block->address + MAX(block->usable_size, 1);
            }
        }
    }
    array_free(HEAP_ANALYSIS, &found.list);
}

static void add_blockless_page(struct visit *visit, const struct resident_region *region,
                               struct range page, bool is_shared)
{
    const struct own_mapping *mapping = live_heap_mapping_at(&visit->live, page.start);
    if (!range_set_bytes(&visit->same, page)) {
        if (!is_shared || visit->process.is_eldest)
            visit->survey->opaque_bytes += page.end - page.start;
        return;
    }
    add_same(visit,
             mapping ? owner_of_stack(visit, mapping->stack)
                     : survey_adopt_owner(visit->survey,
                                          visit->process.labels->list.items[region->label]),
             page, false);
}

static void add_blockless_pages(struct visit *visit, const struct resident_region *region)
{
    const uint64_t page_bytes = (uint64_t)getpagesize();
    for (size_t i = 0; i < region->run_count; i++) {
        const struct page_run *run = &visit->process.resident->runs.items[region->first_run + i];
        for (uint64_t at = range_of(run).start; at < range_of(run).end; at += page_bytes) {
            struct range page = {at, at + page_bytes};
            if (!range_set_bytes(&visit->in_blocks, page))
                add_blockless_page(visit, region, page, run->is_shared);
        }
    }
}

static void visit_free(struct visit *visit)
{
    live_heap_close(&visit->live);
    block_index_free(&visit->index);
    range_set_free(&visit->contents.present);
    range_set_free(&visit->same);
    range_set_free(&visit->unclaimed);
    range_set_free(&visit->in_blocks);
    array_free(HEAP_ANALYSIS, &visit->same_list);
    array_free(HEAP_ANALYSIS, &visit->stack_owners.by_id);
    heap_free(HEAP_ANALYSIS, visit, sizeof *visit);
}

void process_survey_add(struct survey *survey, const struct census_sources *sources,
                        struct surveyed_process process)
{
    const struct member *member = process.resident->member;
    struct probed_process probed = accounts_find_probe(sources->accounts, sources->tree, member);
    struct visit *visit = heap_new(HEAP_ANALYSIS, struct visit);
    visit->survey = survey;
    visit->sources = sources;
    visit->process = process;
    visit->contents.read = read_live;
    visit->contents.context = &visit->live;
    visit->index = block_index_new(survey, &visit->contents);
    bool has_blocks =
        live_heap_open(&visit->live, member->live_thread, probed) && probed.is_counted;
    sort_pages(visit);
    if (has_blocks)
        list_blocks(visit);
    /* What lies between an allocator's blocks is free, and is claimed as that. */
    array_for_each(const struct resident_region, region, &process.resident->regions) {
        if (!has_blocks || !region->may_be_allocators)
            add_blockless_pages(visit, region);
    }
    duplicates_mark(&visit->index);
    block_tally(&visit->index, sources->layout, &visit->unclaimed, process.writes);
    if (has_blocks)
        earlier_writes_add(&visit->index, &visit->live);
    visit_free(visit);
}
