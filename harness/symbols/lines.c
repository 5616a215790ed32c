#include "symbols/lines.h"

#include "base/file.h"

#include <limits.h>

void lines_start(struct lines *lines, int fd)
{
    lines->fd = fd;
    lines->offset = lines->at = lines->end = 0;
    lines->skipping = false;
}

static bool refill(struct lines *lines)
{
    size_t held = lines->end - lines->at, room = sizeof lines->buffer - 1;
    if (held == room) {
        lines->skipping = true;
        held = 0;
    }
    memmove(lines->buffer, lines->buffer + lines->at, held);
    ssize_t got = file_read_at(lines->fd, lines->buffer + held, room - held, lines->offset);
    bool has_mark = lines->offset == 0 && got >= 3 && memcmp(lines->buffer, "\xef\xbb\xbf", 3) == 0;
    lines->at = has_mark ? 3 : 0;
    lines->end = held + (size_t)MAX(got, 0);
    lines->offset += (size_t)MAX(got, 0);
    if (got <= 0 && held)
        lines->buffer[lines->end++] = '\n';
    return lines->end > 0;
}

char *lines_next(struct lines *lines)
{
    for (;;) {
        char *line = lines->buffer + lines->at;
        char *end = memchr(line, '\n', lines->end - lines->at);
        if (!end) /* a file from an old Mac has only these */
            end = memchr(line, '\r', lines->end - lines->at);
        if (!end) {
            if (!refill(lines))
                return NULL;
            continue;
        }
        lines->at += (size_t)(end - line) + 1;
        while (end > line && strchr(" \t\r", end[-1]))
            end--;
        *end = '\0';
        if (!lines->skipping)
            return line;
        lines->skipping = false;
    }
}

static inline int hex_digit(char c)
{
    /* clang-format off */
    static const signed char one_more[UCHAR_MAX + 1] = {
        ['0'] = 1, 2, 3, 4, 5, 6, 7, 8, 9, 10,
        ['A'] = 11, 12, 13, 14, 15, 16,
        ['a'] = 11, 12, 13, 14, 15, 16};
    /* clang-format on */
    return one_more[(unsigned char)c] - 1;
}

static inline char *skip_blanks(char *text)
{
    while (*text == ' ' || *text == '\t')
        text++;
    return text;
}

bool lines_parse_hex(char **text, uint64_t *value)
{
    char *first = skip_blanks(*text);
    if (first[0] == '0' && (first[1] | 0x20) == 'x')
        first += 2;
    char *at = first;
    uint64_t number = 0;
    for (int digit; (digit = hex_digit(*at)) >= 0; at++)
        number = number << 4 | (unsigned)digit;
    *value = number;
    *text = skip_blanks(at);
    return at > first && at - first <= 16 && *text > at;
}
