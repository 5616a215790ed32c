#include "savings/block_tally.h"

enum {
    TAIL_BYTES_MIN = 4 * WORD_BYTES /* a shorter run of zeros is likely a few null pointers */
};

struct tally {
    const struct block_index *index;
    const struct heap_layout *layout;
    const struct range_set *unclaimed;
    struct later_writes *writes;
};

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
    uint64_t used = contents_used_bytes(tally->index->contents, block_range(tally->index, block));
    group->weight += weight;
    group->overhead_bytes += overhead;
    if (group->size <= RECORD_BYTES_MAX) {
        uint64_t words[RECORD_BYTES_MAX / WORD_BYTES];
        contents_copy(tally->index->contents, asked, words);
        fields_add(&shape->fields, asked, words);
        later_writes_offer_fields(tally->writes, tally->index, block, asked);
    }
    if (used + TAIL_BYTES_MIN > group->size) {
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
