#include "savings/same_pages.h"

struct seen_page {
    uint64_t hash;
    uint32_t process, processes; /* the latest that has it, and how many do */
    uint32_t copies;             /* in that one */
    uint32_t earlier_copies;     /* the most in any before it */
    uint64_t eldests_address;
};

struct same_pages same_pages_new(void)
{
    return (struct same_pages){TABLE_OF(HEAP_ANALYSIS, struct seen_page, process)};
}

void same_pages_free(struct same_pages *same)
{
    table_free(&same->pages);
}

void same_pages_next_process(struct same_pages *same, bool is_eldest)
{
    same->process++;
    same->is_eldest = is_eldest;
}

struct page_match same_pages_add(struct same_pages *same, struct contents *contents,
                                 struct range page)
{
    uint64_t hash = 0, unfilled_bits = 0;
    struct piece piece;
    for (struct range rest = page; contents_next(contents, &rest, &piece);) {
        for (size_t i = 0; i < piece.count; i++) {
            hash = contents_mix(hash, piece.address - page.start + i * WORD_BYTES, piece.words[i]);
            unfilled_bits |= piece.words[i] ^ contents_fill_of(piece.words[0]);
        }
    }
    if (!unfilled_bits)
        return (struct page_match){0};
    struct seen_page *seen = table_put(&same->pages, &hash);
    if (seen->process != same->process)
        *seen = (struct seen_page){hash,
                                   same->process,
                                   seen->processes + 1,
                                   0,
                                   MAX(seen->earlier_copies, seen->copies),
                                   seen->eldests_address};
    if (same->is_eldest)
        seen->eldests_address = page.start;
    return (struct page_match){++seen->copies <= seen->earlier_copies ? seen->processes : 0,
                               !same->is_eldest && seen->eldests_address == page.start};
}
