#include "savings/duplicates.h"

#include "savings/reference_counts.h"

enum {
    ROUNDS_MAX = 6,      /* each reads the heap, and follows pointers one step further */
    WORTH_A_ROUND = 500, /* if this fraction of the blocks has just become repeats */
    PARTS = 8            /* of the hashes, matched in turn, to keep their table small */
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
    uint64_t hash = group->size, any_bits = 0, fill = 0, filled_words = 0;
    struct piece piece;
    for (struct range rest = range; contents_next(index->contents, &rest, &piece);) {
        for (size_t i = 0; i < piece.count; i++) {
            uint64_t offset = piece.address - range.start + i * WORD_BYTES, word = piece.words[i];
            if (!word)
                continue;
            any_bits |= word;
            fill = offset ? fill : contents_fill_of(word);
            filled_words += word == fill && offset + WORD_BYTES <= group->size;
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
    block->is_blank = !any_bits || (filled_words > 1 && filled_words == group->size / WORD_BYTES);
}

/* PARTS for a block that is not to be matched. */
static size_t part_of(const struct indexed_block *block)
{
    return block->is_repeat || block->is_blank ? PARTS : (uint64_t)block->hash % PARTS;
}

static bool are_equal(const struct block_index *index, const struct indexed_block *a,
                      const struct indexed_block *b)
{
    return a->hash == b->hash && block_group(index, a)->size == block_group(index, b)->size;
}

/*
 * Returns the number of new repeats. The lowest block of a kind stays. A slot holds its position in
 * the index, plus 1: a struct table would keep its keys too, at several times the size.
 */
static size_t match_part(struct block_index *index, size_t part, size_t blocks, bool are_indirect)
{
    const size_t slot_count = blocks + blocks / 2 + 1;
    uint32_t *slots = heap_alloc_zeroed(HEAP_ANALYSIS, slot_count * sizeof *slots);
    size_t repeats = 0;
    array_for_each(struct indexed_block, block, &index->list) {
        if (part_of(block) != part)
            continue;
        size_t at = (uint64_t)block->hash / PARTS % slot_count;
        while (slots[at] && !are_equal(index, &index->list.items[slots[at] - 1], block))
            at = (at + 1) % slot_count;
        if (slots[at]) {
            block->is_repeat = true;
            block->hash = slots[at] - 1;
            block_group(index, block)->indirect_repeats += are_indirect;
            repeats++;
        } else {
            slots[at] = (uint32_t)(block - index->list.items) + 1;
        }
    }
    heap_free(HEAP_ANALYSIS, slots, slot_count * sizeof *slots);
    return repeats;
}

static bool match(struct block_index *index, bool are_indirect)
{
    size_t blocks[PARTS + 1] = {0}, repeats = 0;
    array_for_each(const struct indexed_block, block, &index->list)
        blocks[part_of(block)]++;
    for (size_t part = 0; part < PARTS; part++)
        repeats += match_part(index, part, blocks[part], are_indirect);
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
