#include "savings/fields.h"

void fields_free(struct fields *fields)
{
    array_free(HEAP_ANALYSIS, &fields->words);
}

/* Returns whether they are the first, in which case the caller sets the words. */
static bool count_blocks(struct fields *fields, uint64_t blocks, size_t words)
{
    bool are_first = !fields->blocks;
    if (are_first && words)
        (void)array_extend(HEAP_ANALYSIS, &fields->words, words);
    fields->words.count = MIN(fields->words.count, words);
    fields->blocks += blocks;
    return are_first;
}

void fields_add(struct fields *fields, struct range block, const uint64_t *words)
{
    bool is_first = count_blocks(fields, 1, (block.end - block.start) / WORD_BYTES);
    array_for_each(struct field_word, known, &fields->words) {
        uint64_t word = contents_relative(block, *words++);
        if (is_first)
            *known = (struct field_word){word};
        known->varying |= known->value ^ word;
    }
}

void fields_merge(struct fields *fields, const struct fields *others)
{
    if (!others->blocks)
        return;
    bool are_first = count_blocks(fields, others->blocks, others->words.count);
    const struct field_word *other = others->words.items;
    array_for_each(struct field_word, known, &fields->words) {
        if (are_first)
            *known = *other;
        known->varying |= other->varying | (known->value ^ other->value);
        other++;
    }
}

void fields_note_written(struct fields *fields, struct range offsets)
{
    for (uint64_t at = offsets.start; at < MIN(offsets.end, fields->words.count * WORD_BYTES); at++)
        ((uint8_t *)&fields->words.items[at / WORD_BYTES].varying)[at % WORD_BYTES] = UINT8_MAX;
}

bool fields_are_constant(const struct fields *fields, uint64_t offset, uint64_t size)
{
    if (offset + size > fields->words.count * WORD_BYTES)
        return false;
    for (uint64_t at = offset; at < offset + size; at++)
        if (((const uint8_t *)&fields->words.items[at / WORD_BYTES].varying)[at % WORD_BYTES])
            return false;
    return true;
}
