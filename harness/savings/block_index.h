/* The live blocks of one process, by address. There may be millions, so each takes 16 bytes. */
#pragma once

#include "heap/live_heap.h"
#include "savings/survey.h"

enum {
    BLOCK_HASH_BITS = 64 - GROUP_BITS,
    REFERENCES_MAX = 8191
};

struct indexed_block {
    uint64_t address : ADDRESS_BITS;
    uint64_t references : 13; /* pointers to its start from other blocks, up to REFERENCES_MAX */
    uint64_t has_links : 1;   /* it points into another block */
    uint64_t is_blank : 1; /* one byte throughout, as after a wipe: it tells nothing of its use */
    uint64_t is_repeat : 1;
    uint64_t hash : BLOCK_HASH_BITS; /* of a repeat: the position of a block that it equals */
    uint64_t group : GROUP_BITS;
};

struct block_index {
    struct survey *survey;
    struct contents *contents;
    ARRAY(struct indexed_block) list;
    struct table granules;
    struct range span;
};

struct block_index block_index_new(struct survey *survey, struct contents *contents);
void block_index_free(struct block_index *index);

/* In order of address. `owner` is the survey's. */
void block_index_add(struct block_index *index, const struct live_block *block, uint32_t owner);

struct indexed_block *block_index_search(const struct block_index *index, uint64_t address);

/* The block that a word points into, or NULL. Far into a large one, it may be NULL too. */
static inline struct indexed_block *block_index_find(const struct block_index *index, uint64_t word)
{
    return range_has(index->span, word) ? block_index_search(index, word) : NULL;
}

static inline struct group *block_group(const struct block_index *index,
                                        const struct indexed_block *block)
{
    return survey_group_at(index->survey, block->group);
}

/* With its slack, which a program may use. */
static inline struct range block_range(const struct block_index *index,
                                       const struct indexed_block *block)
{
    const struct group *group = block_group(index, block);
    return (struct range){block->address, (uint64_t)block->address + group->size + group->slack};
}
