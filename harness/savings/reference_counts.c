#include "savings/reference_counts.h"

enum {
    CANDIDATES = 32, /* the first fields of 32 bits */
    SAMPLE_MAX = 64,
    SHARED_SAMPLE_MIN = 8,
    AGREEING_PERCENT = 75 /* others are also held from stacks and static data */
};

struct sample {
    uint8_t blocks, agreeing[CANDIDATES];
};

struct samples {
    struct sample single, shared;
};

static void take(const struct block_index *index, const struct indexed_block *block,
                 struct sample *sample)
{
    union {
        uint32_t fields[CANDIDATES];
        uint64_t words[CANDIDATES / 2];
    } start = {0};
    struct range range = block_range(index, block);
    range.end = MIN(range.end, range.start + sizeof start);
    contents_copy(index->contents, range, start.words);
    sample->blocks++;
    for (size_t i = 0; i < CANDIDATES; i++)
        if (start.fields[i] == block->references)
            sample->agreeing[i]++;
}

static bool agrees(const struct sample *sample, size_t field)
{
    return 100 * sample->agreeing[field] >= AGREEING_PERCENT * sample->blocks;
}

static uint32_t count_offset_of(const struct samples *samples)
{
    for (uint32_t i = 0; samples->shared.blocks >= SHARED_SAMPLE_MIN && i < CANDIDATES; i++)
        if (agrees(&samples->shared, i) && agrees(&samples->single, i))
            return i * (uint32_t)sizeof(uint32_t);
    return NO_COUNT;
}

bool reference_counts_find(const struct block_index *index)
{
    const struct table *shapes = &index->survey->shapes;
    if (!shapes->count)
        return false;
    struct samples *all = heap_alloc_zeroed(HEAP_ANALYSIS, shapes->count * sizeof *all);
    array_for_each(const struct indexed_block, block, &index->list) {
        struct samples *samples = &all[block_group(index, block)->shape];
        struct sample *sample = block->references > 1 ? &samples->shared : &samples->single;
        if (block->references && block->references < REFERENCES_MAX && sample->blocks < SAMPLE_MAX)
            take(index, block, sample);
    }
    bool has_any = false;
    for (size_t i = 0; i < shapes->count; i++) {
        struct shape *shape = table_at(shapes, i);
        shape->count_offset = MIN(shape->count_offset, count_offset_of(&all[i]));
        has_any |= shape->count_offset != NO_COUNT;
    }
    heap_free(HEAP_ANALYSIS, all, shapes->count * sizeof *all);
    return has_any;
}
