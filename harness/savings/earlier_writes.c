#include "savings/earlier_writes.h"

#include "savings/block_tally.h"

static void add_sample(const struct block_index *index, const struct indexed_block *block,
                       const uint8_t *earlier)
{
    struct group *group = block_group(index, block);
    struct shape *shape = survey_shape_of(index->survey, group);
    const struct range asked = {block->address, (uint64_t)block->address + group->size};
    const struct range tail = block_tail(index, block);
    bool is_rewritten = false, had_tail_in_use = false;
    uint8_t now[MARKS_MAX];
    contents_marks(index->contents, asked, now);
    for (size_t i = 0; i < marks_count(group->size); i++) {
        /* What was zero may just not have been filled yet. */
        if (!earlier[i] || earlier[i] == now[i])
            continue;
        struct range part = marks_part(group->size, i);
        is_rewritten |= !range_has(part, shape->count_offset);
        had_tail_in_use |= asked.start + part.end > tail.start;
        fields_note_written(&shape->fields, part);
    }
    if (block->is_repeat)
        write_sample_add(&group->earlier_copies, (struct write_sample){1, is_rewritten});
    else if (tail.start < tail.end)
        write_sample_add(&group->earlier_tails, (struct write_sample){1, had_tail_in_use});
}

void earlier_writes_add(const struct block_index *index, struct live_heap *heap)
{
    for (size_t i = 0; heap->tables.early_samples && i < EARLY_SAMPLES; i++) {
        struct early_sample sample;
        live_heap_read(heap, (uintptr_t)heap->tables.early_samples + i * sizeof sample, &sample,
                       sizeof sample);
        const struct indexed_block *block =
            sample.has_marks ? block_index_find(index, sample.block) : NULL;
        if (block && block->address == sample.block &&
            block_group(index, block)->size == sample.size)
            add_sample(index, block, sample.marks);
    }
}
