#include "savings/duplicates.h"

#include "savings/reference_counts.h"

enum {
    ROUNDS_MAX = 6,      /* each reads the heap, and follows pointers one step further */
    WORTH_A_ROUND = 500, /* if this fraction of the blocks has just become repeats */
    FIRST_SLOTS = 1024,
    PARTS = 4 /* of the hashes, matched in turn, so that the table is a quarter the size */
};

/* Points to the block that would stay, in place of any that repeats it. */
static uint64_t merged_pointer(const struct block_index *index, const struct indexed_block *target,
                               uint64_t word)
{
    uint64_t offset = word - target->address;
    while (target->is_repeat)
        target = &index->list.items[target->hash];
    return target->address + offset;
}

static void hash_block(struct block_index *index, struct indexed_block *block, bool is_first_look)
{
    const struct group *group = block_group(index, block);
    const uint32_t count_offset = survey_shape_of(index->survey, group)->count_offset;
    const struct range range = block_range(index, block);
    uint64_t hash = group->size, any_bits = 0;
    struct piece piece;
    for (struct range rest = range; contents_next(index->contents, &rest, &piece);) {
        for (size_t i = 0; i < piece.count; i++) {
            uint64_t offset = piece.address - range.start + i * WORD_BYTES, word = piece.words[i];
            if (!word)
                continue;
            any_bits |= word;
            word = contents_relative(range, without_count(count_offset, offset, word));
            struct indexed_block *target = block_index_find(index, word);
            if (target && is_first_look && word == target->address &&
                target->references < REFERENCES_MAX)
                target->references++;
            if (target)
                block->has_links = true;
            hash = contents_mix(hash, offset, target ? merged_pointer(index, target, word) : word);
        }
    }
    block->hash = hash_mix(hash, 0) % ((uint64_t)1 << BLOCK_HASH_BITS);
    block->is_blank = !any_bits;
}

static bool is_in_part(const struct indexed_block *block, uint64_t part)
{
    return !block->is_repeat && !block->is_blank && (uint64_t)block->hash % PARTS == part;
}

static bool are_equal(const struct block_index *index, const struct indexed_block *a,
                      const struct indexed_block *b)
{
    return a->hash == b->hash && block_group(index, a)->size == block_group(index, b)->size;
}

/* Positions in the index, plus 1. A struct table would keep its keys too, at several times the
 * size. */
struct distinct_blocks {
    uint32_t *slots;
    size_t slot_count, count;
};

/* That of an equal block, or else an empty one. */
static uint32_t *slot_of(const struct block_index *index, const struct distinct_blocks *distinct,
                         const struct indexed_block *block)
{
    size_t at = (uint64_t)block->hash / PARTS;
    for (;; at++) {
        uint32_t *slot = &distinct->slots[at & (distinct->slot_count - 1)];
        if (!*slot || are_equal(index, &index->list.items[*slot - 1], block))
            return slot;
    }
}

static void grow(const struct block_index *index, struct distinct_blocks *distinct)
{
    struct distinct_blocks old = *distinct;
    distinct->slot_count = MAX(2 * old.slot_count, FIRST_SLOTS);
    distinct->slots = heap_alloc_zeroed(HEAP_ANALYSIS, distinct->slot_count * sizeof *old.slots);
    for (size_t i = 0; i < old.slot_count; i++)
        if (old.slots[i])
            *slot_of(index, distinct, &index->list.items[old.slots[i] - 1]) = old.slots[i];
    heap_free(HEAP_ANALYSIS, old.slots, old.slot_count * sizeof *old.slots);
}

/* Returns the number of new repeats. The lowest block of a kind stays. */
static size_t match_part(struct block_index *index, uint64_t part, bool are_indirect)
{
    struct distinct_blocks distinct = {0};
    size_t repeats = 0;
    array_for_each(struct indexed_block, block, &index->list) {
        if (!is_in_part(block, part))
            continue;
        if (2 * distinct.count >= distinct.slot_count)
            grow(index, &distinct);
        uint32_t *slot = slot_of(index, &distinct, block);
        if (*slot) {
            block->is_repeat = true;
            block->hash = *slot - 1;
            block_group(index, block)->indirect_repeats += are_indirect;
            repeats++;
        } else {
            *slot = (uint32_t)(block - index->list.items) + 1;
            distinct.count++;
        }
    }
    heap_free(HEAP_ANALYSIS, distinct.slots, distinct.slot_count * sizeof *distinct.slots);
    return repeats;
}

static bool match(struct block_index *index, bool are_indirect)
{
    size_t repeats = 0;
    for (uint64_t part = 0; part < PARTS; part++)
        repeats += match_part(index, part, are_indirect);
    return repeats > index->list.count / WORTH_A_ROUND;
}

static bool has_count(const struct block_index *index, const struct indexed_block *block)
{
    return survey_shape_of(index->survey, block_group(index, block))->count_offset != NO_COUNT;
}

void duplicates_mark(struct block_index *index)
{
    array_for_each(struct indexed_block, block, &index->list)
        hash_block(index, block, true);
    if (reference_counts_find(index)) {
        array_for_each(struct indexed_block, block, &index->list) {
            if (has_count(index, block))
                hash_block(index, block, false);
        }
    }
    for (size_t round = 1; match(index, round > 1) && round < ROUNDS_MAX; round++) {
        array_for_each(struct indexed_block, block, &index->list) {
            if (!block->is_repeat && block->has_links)
                hash_block(index, block, false);
        }
    }
}
