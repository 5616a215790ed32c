#include "savings/contents.h"

static void move_window(struct contents *contents, uint64_t address)
{
    struct range most = {address, address + sizeof contents->words};
    contents->window = range_set_first(&contents->present, most);
    contents->read(contents->context, address, contents->words, contents->window.end - address);
}

bool contents_next(struct contents *contents, struct range *rest, struct piece *piece)
{
    if (rest->start < rest->end && !range_has(contents->window, rest->start)) {
        rest->start = range_set_first(&contents->present, *rest).start;
        if (rest->start < rest->end)
            move_window(contents, rest->start);
    }
    if (rest->start >= rest->end)
        return false;
    uint64_t size = MIN(rest->end, contents->window.end) - rest->start;
    uint64_t *words = contents->words + (rest->start - contents->window.start) / WORD_BYTES;
    /* The rest of a last word belongs to no block, since each starts at a word. */
    memset((char *)words + size, 0, round_up(size, WORD_BYTES) - size);
    *piece = (struct piece){rest->start, words, round_up(size, WORD_BYTES) / WORD_BYTES};
    rest->start += size;
    return true;
}

void contents_copy(struct contents *contents, struct range range, uint64_t *words)
{
    struct piece piece;
    memset(words, 0, round_up(range.end - range.start, WORD_BYTES));
    for (struct range rest = range; contents_next(contents, &rest, &piece);)
        memcpy(words + (piece.address - range.start) / WORD_BYTES, piece.words,
               piece.count * WORD_BYTES);
}

void contents_marks(struct contents *contents, struct range range, uint8_t *marks)
{
    struct piece piece;
    memset(marks, 0, marks_count(range.end - range.start));
    for (struct range rest = range; contents_next(contents, &rest, &piece);)
        marks_add(marks, range.end - range.start,
                  (struct range){piece.address - range.start, rest.start - range.start},
                  piece.words);
}

uint64_t contents_used_bytes(struct contents *contents, struct range range)
{
    struct piece piece;
    uint64_t end = range.start;
    for (struct range rest = range; contents_next(contents, &rest, &piece);) {
        while (piece.count && !piece.words[piece.count - 1])
            piece.count--;
        end = piece.count ? piece.address + piece.count * WORD_BYTES : end;
    }
    return end - range.start;
}
