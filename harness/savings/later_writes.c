#include "savings/later_writes.h"

#include "savings/reference_counts.h"

enum {
    SAMPLE_SIZE = 4096, /* for a claim on all of the footprint */
    WORDS_AT_ONCE = 2048
};

enum claim {
    CLAIM_COPY,
    CLAIM_TAIL,
    CLAIM_FIELDS
};

struct followed_range {
    struct range range;
    uint64_t block, hash;
    uint32_t group, count_offset;
    enum claim claim;
};

void later_writes_free(struct later_writes *writes)
{
    array_free(HEAP_ANALYSIS, &writes->list);
}

static uint64_t hash_piece(const struct followed_range *followed, uint64_t hash, struct piece piece)
{
    for (size_t i = 0; i < piece.count; i++) {
        uint64_t offset = piece.address - followed->block + i * WORD_BYTES;
        if (piece.words[i])
            hash = contents_mix(hash, offset,
                                without_count(followed->count_offset, offset, piece.words[i]));
    }
    return hash;
}

/* Each byte has the same chance, so a share of the sample is that share of the bytes. */
static bool is_drawn(struct later_writes *writes, const struct survey *survey, uint64_t bytes)
{
    return random_below(&writes->random, survey->footprint_bytes / SAMPLE_SIZE + 1) < bytes;
}

static void follow(struct later_writes *writes, const struct block_index *index,
                   const struct indexed_block *block, enum claim claim, struct range range)
{
    const struct shape *shape = survey_shape_of(index->survey, block_group(index, block));
    struct followed_range followed = {range, block->address, .group = block->group,
                                      shape->count_offset, claim};
    struct piece piece;
    while (contents_next(index->contents, &range, &piece))
        followed.hash = hash_piece(&followed, followed.hash, piece);
    *array_push(HEAP_ANALYSIS, &writes->list) = followed;
}

void later_writes_offer_copy(struct later_writes *writes, const struct block_index *index,
                             const struct indexed_block *block)
{
    struct range range = block_range(index, block);
    if (!is_drawn(writes, index->survey, range.end - range.start))
        return;
    /* What is reserved beyond its last write could be vast, and would be read at every look. */
    range.end = MIN(range.end,
                    range.start + contents_used_bytes(index->contents, range) + RECORD_BYTES_MAX);
    follow(writes, index, block, CLAIM_COPY, range);
    block_group(index, block)->later_copies.followed++;
}

void later_writes_offer_tail(struct later_writes *writes, const struct block_index *index,
                             const struct indexed_block *block, struct range tail)
{
    for (struct range part;
         part = range_set_first(&index->contents->present, tail), part.start < part.end;
         tail.start = part.end) {
        part.end = MIN(part.end, part.start + RECORD_BYTES_MAX);
        if (!is_drawn(writes, index->survey, part.end - part.start))
            continue;
        follow(writes, index, block, CLAIM_TAIL, part);
        block_group(index, block)->later_tails.followed++;
    }
}

void later_writes_offer_fields(struct later_writes *writes, const struct block_index *index,
                               const struct indexed_block *block, struct range asked)
{
    if (is_drawn(writes, index->survey, asked.end - asked.start))
        follow(writes, index, block, CLAIM_FIELDS, asked);
}

static uint64_t hash_now(const struct followed_range *followed, struct live_heap *heap)
{
    uint64_t words[WORDS_AT_ONCE], hash = 0;
    for (uint64_t at = followed->range.start; at < followed->range.end; at += sizeof words) {
        size_t size = MIN(sizeof words, followed->range.end - at);
        words[(size - 1) / WORD_BYTES] = 0;
        live_heap_read(heap, at, words, size);
        hash = hash_piece(followed, hash,
                          (struct piece){at, words, round_up(size, WORD_BYTES) / WORD_BYTES});
    }
    return hash;
}

/* Another block of its stack and size may have taken its place. That errs towards written. */
static bool is_alive(const struct followed_range *followed, const struct survey *survey,
                     struct live_heap *heap, struct live_blocks *found)
{
    const struct group *group = survey_group_at(survey, followed->group);
    const struct owner *owner = survey->owners.list.items[group->owner];
    live_heap_find(heap, (struct range){followed->block, followed->block + 1}, found);
    if (!found->list.count || found->list.items->address != followed->block ||
        found->list.items->size != group->size)
        return false;
    struct live_stack stack;
    live_heap_stack(heap, found->list.items->stack, &stack);
    return stack.depth == owner->depth &&
           memcmp(stack.frames, owner->frames, stack.depth * sizeof *stack.frames) == 0;
}

/* Returns whether the range is worth following further. */
static bool note_write(struct followed_range *followed, struct survey *survey,
                       struct live_heap *heap, struct live_blocks *found)
{
    struct group *group = survey_group_at(survey, followed->group);
    uint64_t words[RECORD_BYTES_MAX / WORD_BYTES];
    /* The block is looked up last, as a running process may free it at any moment. */
    if (followed->claim == CLAIM_FIELDS)
        live_heap_read(heap, followed->block, words, group->size);
    if (!is_alive(followed, survey, heap, found))
        return false;
    if (followed->claim == CLAIM_FIELDS)
        fields_add(&survey_shape_of(survey, group)->fields, followed->range, words);
    else
        (followed->claim == CLAIM_COPY ? &group->later_copies : &group->later_tails)->written++;
    return followed->claim == CLAIM_FIELDS;
}

void later_writes_look(struct later_writes *writes, struct survey *survey, struct live_heap *heap)
{
    struct live_blocks found = {0};
    size_t kept = 0;
    array_for_each(struct followed_range, followed, &writes->list) {
        uint64_t hash = hash_now(followed, heap);
        if (hash != followed->hash && !note_write(followed, survey, heap, &found))
            continue;
        followed->hash = hash;
        writes->list.items[kept++] = *followed;
    }
    writes->list.count = kept;
    array_free(HEAP_ANALYSIS, &found.list);
}
