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
    struct range marked;
    uint32_t first_mark, first_last_mark; /* among our marks, and among the ledger's */
    const struct last_sample *last;       /* or NULL */
};

void later_writes_free(struct later_writes *writes)
{
    array_free(HEAP_ANALYSIS, &writes->list);
    array_free(HEAP_ANALYSIS, &writes->marks);
}

void later_writes_restart(struct last_samples *last)
{
    last->edition++;
    last->count = last->mark_count = 0;
    memset(last->chains, 0, sizeof last->chains);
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
    return random_below(&writes->random, survey->footprint_bytes / SAMPLE_SIZE + 1) < bytes &&
           (!writes->last || writes->last->count < LAST_SAMPLES);
}

static void ask_probe(struct later_writes *writes, struct contents *contents,
                      struct followed_range *followed)
{
    /* Its reading must bring in no page. */
    const struct range range = range_set_first(&contents->present, followed->range);
    struct last_samples *last = writes->last;
    if (!last || range.start == range.end)
        return;
    const size_t count = marks_count(range.end - range.start);
    uint16_t *chain = last_samples_chain(last, followed->block);
    followed->last = &last->list[last->count];
    last->list[last->count] =
        (struct last_sample){followed->block, range, writes->own_pid, last->mark_count, *chain};
    *chain = (uint16_t)++last->count;
    followed->marked = range;
    followed->first_last_mark = last->mark_count;
    last->mark_count += (uint32_t)count;
    followed->first_mark = (uint32_t)writes->marks.count;
    contents_marks(contents, range, array_extend(HEAP_ANALYSIS, &writes->marks, count));
}

static void follow(struct later_writes *writes, const struct block_index *index,
                   const struct indexed_block *block, enum claim claim, struct range range)
{
    const struct shape *shape = survey_shape_of(index->survey, block_group(index, block));
    struct followed_range followed = {range, block->address, .group = block->group,
                                      shape->count_offset, claim};
    struct piece piece;
    ask_probe(writes, index->contents, &followed);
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

static void count_written(const struct followed_range *followed, struct group *group)
{
    (followed->claim == CLAIM_COPY ? &group->later_copies : &group->later_tails)->written++;
}

/*
 * A destructor zeroes a count or a pointer, and would do so to a shared block too: that is no
 * write. But a copy that it has wiped whole may have held anything.
 */
static void note_last_marks(const struct later_writes *writes,
                            const struct followed_range *followed, struct survey *survey)
{
    struct group *group = survey_group_at(survey, followed->group);
    const struct range range = followed->marked;
    const uint64_t size = range.end - range.start, start = range.start - followed->block;
    const uint8_t *before = writes->marks.items + followed->first_mark,
                  *last = writes->last->marks + followed->first_last_mark;
    bool is_written = false, is_wiped = followed->claim == CLAIM_COPY;
    for (size_t i = 0; i < marks_count(size); i++) {
        is_wiped &= !last[i];
        if (!last[i] || last[i] == before[i])
            continue;
        struct range part = marks_part(size, i);
        part = (struct range){start + part.start, start + part.end};
        is_written |= !range_has(part, followed->count_offset);
        if (followed->claim == CLAIM_FIELDS)
            fields_note_written(&survey_shape_of(survey, group)->fields, part);
    }
    if (followed->claim != CLAIM_FIELDS && (is_written || is_wiped))
        count_written(followed, group);
}

static bool is_freed(const struct followed_range *followed)
{
    return followed->last && followed->last->has_marks;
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
    bool is_there = is_alive(followed, survey, heap, found);
    if (is_freed(followed))
        return true; /* its last marks will tell */
    if (is_there && followed->claim == CLAIM_FIELDS)
        fields_add(&survey_shape_of(survey, group)->fields, followed->range, words);
    else if (is_there)
        count_written(followed, group);
    return is_there && followed->claim == CLAIM_FIELDS;
}

void later_writes_look(struct later_writes *writes, struct survey *survey, struct live_heap *heap)
{
    struct live_blocks found = {0};
    size_t kept = 0;
    array_for_each(struct followed_range, followed, &writes->list) {
        if (is_freed(followed)) {
            note_last_marks(writes, followed, survey);
            continue;
        }
        if (!heap)
            continue;
        uint64_t hash = hash_now(followed, heap);
        if (hash != followed->hash && !note_write(followed, survey, heap, &found))
            continue;
        followed->hash = hash;
        writes->list.items[kept++] = *followed;
    }
    writes->list.count = kept;
    array_free(HEAP_ANALYSIS, &found.list);
}
