#include "savings/later_writes.h"

#include "savings/reference_counts.h"

enum {
    SAMPLE_BLOCKS = 4096, /* if all of the footprint were duplicates */
    WORDS_AT_ONCE = 2048
};

struct followed_block {
    struct range range;
    uint64_t hash;
    uint32_t group, count_offset;
};

void later_writes_free(struct later_writes *writes)
{
    array_free(HEAP_ANALYSIS, &writes->list);
}

static uint64_t hash_piece(const struct followed_block *block, uint64_t hash, struct piece piece)
{
    for (size_t i = 0; i < piece.count; i++) {
        uint64_t offset = piece.address - block->range.start + i * WORD_BYTES;
        if (piece.words[i])
            hash = contents_mix(hash, offset,
                                without_count(block->count_offset, offset, piece.words[i]));
    }
    return hash;
}

void later_writes_offer(struct later_writes *writes, const struct block_index *index,
                        const struct indexed_block *block)
{
    struct group *group = block_group(index, block);
    uint64_t spacing = index->survey->footprint_bytes / SAMPLE_BLOCKS + 1;
    if (random_below(&writes->random, spacing) >= group->size + group->slack)
        return;
    struct followed_block followed = {block_range(index, block), .group = block->group,
                                      survey_shape_of(index->survey, group)->count_offset};
    /* What is reserved beyond its last write could be vast, and would be read at every look. */
    followed.range.end =
        MIN(followed.range.end, followed.range.start + RECORD_BYTES_MAX +
                                    contents_used_bytes(index->contents, followed.range));
    struct piece piece;
    for (struct range rest = followed.range; contents_next(index->contents, &rest, &piece);)
        followed.hash = hash_piece(&followed, followed.hash, piece);
    *array_push(HEAP_ANALYSIS, &writes->list) = followed;
    group->followed++;
}

static bool has_changed(const struct followed_block *block, struct live_heap *heap)
{
    uint64_t words[WORDS_AT_ONCE], hash = 0;
    for (uint64_t at = block->range.start; at < block->range.end; at += sizeof words) {
        size_t size = MIN(sizeof words, block->range.end - at);
        words[(size - 1) / WORD_BYTES] = 0;
        live_heap_read(heap, at, words, size);
        hash = hash_piece(block, hash,
                          (struct piece){at, words, round_up(size, WORD_BYTES) / WORD_BYTES});
    }
    return hash != block->hash;
}

/* Another block of its stack and size may have taken its place. That errs towards written. */
static bool is_alive(const struct followed_block *block, struct survey *survey,
                     struct live_heap *heap, struct live_blocks *found)
{
    const struct group *group = survey_group_at(survey, block->group);
    const struct owner *owner = survey->owners.list.items[group->owner];
    live_heap_find(heap, (struct range){block->range.start, block->range.start + 1}, found);
    if (!found->list.count || found->list.items->address != block->range.start ||
        found->list.items->size != group->size)
        return false;
    struct live_stack stack;
    live_heap_stack(heap, found->list.items->stack, &stack);
    return stack.depth == owner->depth &&
           memcmp(stack.frames, owner->frames, stack.depth * sizeof *stack.frames) == 0;
}

void later_writes_look(struct later_writes *writes, struct survey *survey, struct live_heap *heap)
{
    struct live_blocks found = {0};
    size_t kept = 0;
    array_for_each(const struct followed_block, block, &writes->list) {
        if (!has_changed(block, heap))
            writes->list.items[kept++] = *block;
        else if (is_alive(block, survey, heap, &found))
            survey_group_at(survey, block->group)->written++;
    }
    writes->list.count = kept;
    array_free(HEAP_ANALYSIS, &found.list);
}
