#include "savings/block_tally.h"

#include <unistd.h>

enum {
    TAIL_BYTES_MIN = 4 * WORD_BYTES /* a shorter run of zeros is likely a few null pointers */
};

struct tally {
    const struct block_index *index;
    const struct heap_layout *layout;
    const struct range_set *unclaimed;
    struct later_writes *writes;
};

/* A page comes into memory by a write, so one that holds nothing but zeros has been cleared. */
static bool has_whole_page(const struct range_set *present, struct range range)
{
    const uint64_t page = (uint64_t)getpagesize();
    struct range pages = {round_up(range.start, page), range.end - range.end % page};
    return pages.start < pages.end && range_set_bytes(present, pages);
}

struct range block_tail(const struct block_index *index, const struct indexed_block *block)
{
    const uint64_t end = (uint64_t)block->address + block_group(index, block)->size;
    struct range tail = {
        block->address + contents_used_bytes(index->contents, block_range(index, block)), end};
    if (block->is_blank || tail.start + TAIL_BYTES_MIN > end ||
        has_whole_page(&index->contents->present, tail))
        tail.start = end;
    return tail;
}

/* `extent` is the block with its overhead, of which `held` bytes are in memory. */
static void add_kept(const struct tally *tally, const struct indexed_block *block,
                     struct range extent, uint64_t held)
{
    struct group *group = block_group(tally->index, block);
    struct shape *shape = survey_shape_of(tally->index->survey, group);
    struct range asked = {block->address, (uint64_t)block->address + group->size};
    bool is_whole = held == extent.end - extent.start;
    double weight = (double)held / (double)(extent.end - extent.start);
    uint64_t overhead = held - (is_whole ? group->size : range_set_bytes(tally->unclaimed, asked));
    uint64_t used = block_tail(tally->index, block).start - asked.start;
    group->blanks += block->is_blank;
    group->weight += block->is_blank ? 0 : weight;
    group->overhead_bytes += overhead;
    if (group->size <= RECORD_BYTES_MAX) {
        uint64_t words[RECORD_BYTES_MAX / WORD_BYTES];
        contents_copy(tally->index->contents, asked, words);
        fields_add(&shape->fields, asked, words);
        later_writes_offer_fields(tally->writes, tally->index, block, asked);
    }
    if (used == group->size) {
        group->trimmed_overhead_bytes += overhead;
        return;
    }
    uint64_t cut = MIN(extent.start + tally->layout->cost_of(used), extent.end);
    uint64_t saved = range_set_bytes(tally->unclaimed, (struct range){cut, extent.end});
    uint64_t kept =
        range_set_bytes(tally->unclaimed, (struct range){asked.start, asked.start + used});
    shape->first_tail = MIN(shape->first_tail, used);
    group->tailed++;
    group->tail_bytes += group->size - used;
    group->trimmed_weight += weight;
    group->trimmed_bytes += saved;
    group->trimmed_overhead_bytes += subtract_saturating(held, saved + kept);
    later_writes_offer_tail(tally->writes, tally->index, block,
                            (struct range){asked.start + used, asked.end});
}

void block_tally(const struct block_index *index, const struct heap_layout *layout,
                 const struct range_set *unclaimed, struct later_writes *writes)
{
    const struct tally tally = {index, layout, unclaimed, writes};
    array_for_each(const struct indexed_block, block, &index->list) {
        struct group *group = block_group(index, block);
        struct range extent = layout->extent_of(
            &(struct live_block){block->address, group->size, group->size + group->slack});
        uint64_t held = range_set_bytes(unclaimed, extent);
        if (!held)
            continue;
        group->blocks++;
        if (group->size > RECORD_BYTES_MAX)
            index->survey->opaque_bytes += held;
        if (block->is_repeat) {
            group->repeats++;
            group->repeat_bytes += held;
            later_writes_offer_copy(writes, index, block);
        } else {
            add_kept(&tally, block, extent, held);
        }
    }
}
