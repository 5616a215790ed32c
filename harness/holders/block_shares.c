#include "holders/block_shares.h"

void block_shares_free(struct block_shares *shares)
{
    array_free(HEAP_ANALYSIS, &shares->stacks);
}

static struct stack_share *share_of(struct block_shares *shares, const struct live_block *block)
{
    while (shares->stacks.count <= block->stack)
        *array_push(HEAP_ANALYSIS, &shares->stacks) = (struct stack_share){0};
    return &shares->stacks.items[block->stack];
}

static void move(struct held *from, struct held *to)
{
    to->bytes += from->bytes;
    to->returnable_bytes += from->returnable_bytes;
    *from = (struct held){0};
}

static uint64_t clamp(uint64_t address, struct range range)
{
    return MIN(MAX(address, range.start), range.end);
}

/* An inherited block is counted by whichever relative is charged for its first byte. */
static bool is_counted_here(struct block_shares *shares, const struct live_block *block,
                            struct range page)
{
    if (block->address >= page.end || block->address == shares->last_counted ||
        (block->is_inherited && block->address < page.start))
        return false;
    shares->last_counted = block->address;
    return true;
}

static void add_empty_page(struct block_shares *shares, const struct shared_page *page)
{
    double bytes = (double)shares->page_bytes * page->weight;
    struct held *held = shares->layout->is_contiguous ? &shares->gap
                        : page->keeper                ? &share_of(shares, page->keeper)->free
                                                      : &shares->unkept;
    held->bytes += bytes;
    held->returnable_bytes += page->keeper ? 0 : bytes;
}

void block_shares_add(struct block_shares *shares, const struct shared_page *page)
{
    const struct range whole = {page->address, page->address + shares->page_bytes};
    struct range rest = whole;
    if (!page->count)
        add_empty_page(shares, page);
    for (const struct live_block *block = page->blocks; block < page->blocks + page->count;
         block++) {
        struct stack_share *share = share_of(shares, block);
        struct held *asked = block->is_object ? &share->objects : &share->blocks;
        struct range extent = heap_layout_extent(shares->layout, block);
        uint64_t start = clamp(extent.start, rest), end = clamp(extent.end, rest);
        uint64_t used = clamp(block->address + block->size, rest) - clamp(block->address, rest);
        shares->gap.bytes += (double)(start - rest.start) * page->weight;
        move(&shares->gap, &share->free);
        asked->bytes += (double)used * page->weight;
        asked->blocks += is_counted_here(shares, block, whole);
        share->overhead.bytes += (double)(end - start - used) * page->weight;
        rest.start = end;
        if (block + 1 < page->blocks + page->count)
            continue;
        bool starts_gap = shares->layout->is_contiguous && !block->is_object;
        (starts_gap ? &shares->gap : &share->free)->bytes +=
            (double)(rest.end - rest.start) * page->weight;
    }
}

void block_shares_skip(struct block_shares *shares, const struct shared_page *page)
{
    if (page->count)
        move(&shares->gap, &share_of(shares, page->blocks)->free);
}

void block_shares_end_region(struct block_shares *shares, bool can_shrink)
{
    if (!can_shrink)
        shares->gap.returnable_bytes = 0;
    move(&shares->gap, &shares->unkept);
}
