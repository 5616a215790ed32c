#include "footprint/page_set.h"

enum {
    WORD_PAGES = 64
};

struct word {
    uint64_t number, bits;
};

struct page_set page_set_new(void)
{
    return (struct page_set){TABLE_OF(HEAP_ANALYSIS, struct word, bits)};
}

void page_set_free(struct page_set *set)
{
    table_free(&set->words);
    set->count = 0;
}

void page_set_add(struct page_set *set, uint64_t page)
{
    struct word *word = table_put(&set->words, &(uint64_t){page / WORD_PAGES});
    uint64_t bit = (uint64_t)1 << page % WORD_PAGES;
    set->count += !(word->bits & bit);
    word->bits |= bit;
}

static uint64_t bits_below(const struct word *word, uint64_t page)
{
    uint64_t below = page - MIN(page, word->number * WORD_PAGES);
    return below < WORD_PAGES ? ((uint64_t)1 << below) - 1 : UINT64_MAX;
}

static void remove_from(struct page_set *set, struct word *word, uint64_t first, uint64_t end)
{
    if (!word)
        return;
    uint64_t removed = word->bits & bits_below(word, end) & ~bits_below(word, first);
    set->count -= (uint64_t)__builtin_popcountll(removed);
    word->bits ^= removed;
}

void page_set_remove(struct page_set *set, uint64_t first, uint64_t end)
{
    if ((end - first) / WORD_PAGES >= set->words.count) {
        for (size_t i = 0; i < set->words.count; i++)
            remove_from(set, table_at(&set->words, i), first, end);
        return;
    }
    for (uint64_t number = first / WORD_PAGES; number * WORD_PAGES < end; number++)
        remove_from(set, table_find(&set->words, &number), first, end);
}
