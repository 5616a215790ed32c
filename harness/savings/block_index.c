#include "savings/block_index.h"

#define GRANULE_BYTES (4 * KIB)

/* The blocks that start in it. */
struct granule {
    uint64_t number;
    uint32_t first, count;
};

struct block_index block_index_new(struct survey *survey, struct contents *contents)
{
    return (struct block_index){survey, contents,
                                .granules = TABLE_OF(HEAP_ANALYSIS, struct granule, first)};
}

void block_index_free(struct block_index *index)
{
    array_free(HEAP_ANALYSIS, &index->list);
    table_free(&index->granules);
}

void block_index_add(struct block_index *index, const struct live_block *block, uint32_t owner)
{
    uint32_t group;
    if (index->list.count == UINT32_MAX - 1 ||
        !survey_group(index->survey, owner, block->size, block->usable_size, &group))
        return;
    struct granule *granule =
        table_put(&index->granules, &(uint64_t){block->address / GRANULE_BYTES});
    if (!granule->count++)
        granule->first = (uint32_t)index->list.count;
    index->span = (struct range){index->list.count ? index->span.start : block->address,
                                 block->address + block->usable_size};
    *array_push(HEAP_ANALYSIS, &index->list) = (struct indexed_block){
        block->address & (((uint64_t)1 << ADDRESS_BITS) - 1), .group = group % (1 << GROUP_BITS)};
}

struct indexed_block *block_index_search(const struct block_index *index, uint64_t address)
{
    const struct granule *granule =
        table_find(&index->granules, &(uint64_t){address / GRANULE_BYTES});
    if (!granule)
        return NULL;
    /* The block before its first may reach into it. */
    size_t before = granule->first > 0, count = granule->count + before;
    struct indexed_block *block = index->list.items + granule->first - before;
    for (; count > 1; count -= count / 2)
        block += block[count / 2].address <= address ? count / 2 : 0;
    return block->address == address || range_has(block_range(index, block), address) ? block
                                                                                      : NULL;
}
