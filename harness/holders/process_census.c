#include "holders/process_census.h"

#include "base/sort.h"
#include "holders/block_shares.h"

#include <unistd.h>

enum {
    WINDOW_PAGES = 512 /* whose blocks are read at once */
};

struct window {
    struct range range;
    struct live_blocks blocks;
    size_t next; /* the first block that may reach the page at hand */
    const struct live_block *keepers[WINDOW_PAGES];
};

struct count {
    struct census *census;
    const struct census_sources *sources;
    struct residents *residents;
    const struct resident_process *process;
    uint64_t page_bytes;
    double shared_weight;
    bool has_blocks;
    struct live_heap live;
    struct window window;
    struct block_shares shares;
    struct object_heap objects;
    double arena_bytes, bookkeeping_bytes;
    struct data_ranges data;
    struct stack_owners *stack_owners;
};

static uint32_t owner_of_stack(struct count *count, uint32_t id)
{
    return stack_owners_get(count->stack_owners, count->census->owners, &count->live, id);
}

static void find_keepers(struct count *count)
{
    struct window *window = &count->window;
    uint64_t covered = window->range.start;
    memset(window->keepers, 0, sizeof window->keepers);
    array_for_each(const struct live_block, block, &window->blocks.list) {
        if (block->is_object || block->address + block->usable_size <= covered)
            continue;
        struct range slab = count->sources->layout->slab_of(block);
        for (covered = MAX(covered, slab.start); covered < MIN(slab.end, window->range.end);
             covered += count->page_bytes)
            window->keepers[(covered - window->range.start) / count->page_bytes] = block;
    }
}

/* Pages must be asked for in order. */
static struct shared_page find_blocks(struct count *count, uint64_t address)
{
    struct window *window = &count->window;
    const struct heap_layout *layout = count->sources->layout;
    const uint64_t window_bytes = WINDOW_PAGES * count->page_bytes;
    if (!count->has_blocks)
        return (struct shared_page){address};
    if (!range_has(window->range, address)) {
        window->range.start = address - address % window_bytes;
        window->range.end = window->range.start + window_bytes;
        window->next = 0;
        live_heap_find(&count->live, window->range, &window->blocks);
        count->census->cost += window->blocks.list.count;
        find_keepers(count);
    }
    const struct live_block *blocks = window->blocks.list.items;
    size_t first = window->next, all = window->blocks.list.count;
    while (first < all && heap_layout_extent(layout, &blocks[first]).end <= address)
        first++;
    size_t end = window->next = first;
    while (end < all &&
           heap_layout_extent(layout, &blocks[end]).start < address + count->page_bytes)
        end++;
    return (struct shared_page){
        address, .blocks = end > first ? blocks + first : NULL, end - first,
        window->keepers[(address - window->range.start) / count->page_bytes]};
}

static bool is_in_arena(const struct count *count, uint64_t address)
{
    const struct range *arenas = count->objects.arenas.items;
    size_t below = keys_below(&(struct keys){arenas, count->objects.arenas.count, sizeof *arenas},
                              address + 1);
    return below && range_has(arenas[below - 1], address);
}

static uint32_t owner_by_mapping(struct count *count, const struct resident_region *region,
                                 uint64_t address)
{
    const struct own_mapping *mapping = live_heap_mapping_at(&count->live, address);
    return mapping ? owner_of_stack(count, mapping->stack) : region->label;
}

static bool was_copied_by_fault(const struct count *count, uint64_t number, struct page history)
{
    return history.copied_from &&
           address_space_has_relative(count->process->space, number, history, false);
}

static void note_first_touch(struct count *count, uint64_t address, struct page history,
                             double bytes)
{
    struct first_touches *touches = &count->census->touches;
    uint64_t touched = address + history.place * count->page_bytes / PAGE_PLACES;
    first_touches_add(
        touches, history.owner,
        was_copied_by_fault(count, address / count->page_bytes, history) ? history.copied_from : 0,
        bytes);
    array_for_each(const struct data_range, range, &count->data.list) {
        if (address + count->page_bytes > range->start && address < range->end) {
            touched = MIN(MAX(touched, range->start), range->end - 1);
            first_touches_add_data(touches, range->place + touched - range->start, bytes);
            return;
        }
    }
}

/* The kernel may bring a page in by itself, as after mlockall. It is then whose the memory is. */
static void note_unseen_touch(struct count *count, const struct shared_page *page, double bytes)
{
    const struct own_mapping *mapping = live_heap_mapping_at(&count->live, page->address);
    if (page->count || mapping)
        first_touches_add(&count->census->touches,
                          owner_of_stack(count, page->count ? page->blocks->stack : mapping->stack),
                          0, bytes);
}

static bool has_inherited_block(const struct shared_page *page)
{
    for (size_t i = 0; i < page->count; i++)
        if (page->blocks[i].is_inherited)
            return true;
    return false;
}

/*
 * A child that puts blocks of its own on a page that was free at the fork has duplicated nothing.
 * Without a history of faults, only an inherited block shows that a page was there then.
 */
static bool is_duplicate(const struct count *count, const struct shared_page *page,
                         struct page history, bool is_shared, bool is_allocators)
{
    uint64_t number = page->address / count->page_bytes;
    bool has_elder = residents_elder_has(count->residents, count->process, number);
    if (has_elder && is_allocators && !has_inherited_block(page))
        return false;
    return history.owner ? was_copied_by_fault(count, number, history)
                         : has_elder && is_allocators && !is_shared;
}

/* An allocator that keeps its tables apart from its blocks can neither reuse nor return them. */
static bool is_bookkeeping(struct count *count, const struct shared_page *page)
{
    return !page->count && !page->keeper && !count->sources->layout->is_contiguous &&
           !live_heap_has_used(&count->live,
                               (struct range){page->address, page->address + count->page_bytes});
}

static void charge(struct count *count, const struct resident_region *region,
                   const struct shared_page *page, struct page history, bool is_shared)
{
    struct held held = {(double)count->page_bytes * page->weight};
    bool is_runtimes = !page->count && is_in_arena(count, page->address);
    bool is_allocators = page->count || (count->has_blocks && region->may_be_allocators);
    bool was_copied = is_duplicate(count, page, history, is_shared, is_allocators);
    if (history.owner)
        note_first_touch(count, page->address, history, held.bytes);
    else if (count->process->space)
        note_unseen_touch(count, page, held.bytes);
    if (!was_copied && is_runtimes && count->objects.rest)
        count->arena_bytes += held.bytes;
    else if (!was_copied && !is_runtimes && is_allocators && is_bookkeeping(count, page))
        count->bookkeeping_bytes += held.bytes;
    else if (!was_copied && !is_runtimes && is_allocators)
        block_shares_add(&count->shares, page);
    else
        census_add(count->census, was_copied ? HOLDER_COPIES : HOLDER_PAGES,
                   history.owner ? history.owner : owner_by_mapping(count, region, page->address),
                   held);
}

/*
 * A shared page goes to the first relative that has a block on it, or else to the last. The kernel
 * says how many lazily freed pages are still unused, but not which.
 */
static void count_page(struct count *count, const struct resident_region *region, uint64_t number,
                       bool is_shared, uint64_t *lazy_bytes)
{
    const struct address_space *space = count->process->space;
    struct sharers *sharers =
        is_shared ? residents_sharers(count->residents, count->process, number) : NULL;
    if (sharers && sharers->is_charged && !count->shares.gap.bytes)
        return;
    struct shared_page page = find_blocks(count, number * count->page_bytes);
    if (sharers && sharers->is_charged) {
        block_shares_skip(&count->shares, &page);
        return;
    }
    struct page history = space ? page_table_get(&space->pages, number) : (struct page){0};
    page.weight = is_shared && !region->is_of_file ? count->shared_weight : 1;
    if (sharers)
        sharers->unasked -= 1;
    if (sharers && sharers->unasked && !page.count && count->has_blocks &&
        region->may_be_allocators)
        return;
    if (sharers)
        sharers->is_charged = true;
    if (*lazy_bytes && !page.count && (history.is_lazy || !history.owner))
        *lazy_bytes -= MIN(*lazy_bytes, count->page_bytes);
    else
        charge(count, region, &page, history, is_shared);
}

static void count_region(struct count *count, const struct resident_region *region)
{
    uint64_t lazy_bytes = region->lazy_bytes;
    for (size_t i = 0; i < region->run_count; i++) {
        const struct page_run *run = &count->process->runs.items[region->first_run + i];
        for (uint64_t number = run->first; number < run->first + run->count; number++)
            count_page(count, region, number, run->is_shared, &lazy_bytes);
        count->census->cost += run->count;
    }
    block_shares_end_region(&count->shares, region->is_main_heap);
}

static void add_blocks(struct count *count)
{
    for (uint32_t id = 0; id < count->shares.stacks.count; id++) {
        const struct stack_share *share = &count->shares.stacks.items[id];
        if (!share->blocks.bytes && !share->objects.bytes && !share->overhead.bytes &&
            !share->free.bytes)
            continue;
        uint32_t owner = owner_of_stack(count, id);
        census_add(count->census, HOLDER_BLOCKS, owner, share->blocks);
        census_add(count->census, HOLDER_OBJECTS, owner, share->objects);
        census_add(count->census, HOLDER_OVERHEAD, owner, share->overhead);
        census_add(count->census, HOLDER_FREE, owner, share->free);
    }
    census_add_label(count->census, HOLDER_FREE, "(kept by no block)", count->shares.unkept);
    if (count->bookkeeping_bytes)
        census_add_label(count->census, HOLDER_OVERHEAD, "(the allocator's own tables)",
                         (struct held){count->bookkeeping_bytes});
}

static void count_free(struct count *count)
{
    array_free(HEAP_ANALYSIS, &count->data.list);
    object_heap_free(&count->objects);
    array_free(HEAP_ANALYSIS, &count->window.blocks.list);
    block_shares_free(&count->shares);
    live_heap_close(&count->live);
}

void process_census_add(struct census *census, const struct census_sources *sources,
                        struct residents *residents, const struct resident_process *process)
{
    const struct member *member = process->member;
    struct count count = {census,
                          sources,
                          residents,
                          process,
                          (uint64_t)getpagesize(),
                          residents_shared_weight(residents, process),
                          .shares = {sources->layout, (uint64_t)getpagesize()}};
    count.stack_owners =
        &((struct process_stacks *)table_put(sources->stacks, &member->pid))->owners;
    struct probed_process probed =
        sources->accounts ? accounts_find_probe(sources->accounts, sources->tree, member)
                          : (struct probed_process){0};
    count.has_blocks =
        live_heap_open(&count.live, member->live_thread, probed) && probed.is_counted;
    if (sources->objects.describe)
        sources->objects.describe(sources->objects.context, process, &count.live, census->owners,
                                  &count.objects);
    if (sources->pages)
        programs_find_data(&sources->pages->programs, member->pid, &count.data);
    array_for_each(const struct resident_region, region, &process->regions)
        count_region(&count, region);
    add_blocks(&count);
    object_heap_charge(&count.objects, count.arena_bytes, census);
    count_free(&count);
}
