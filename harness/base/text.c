#include "base/text.h"

#include <inttypes.h>
#include <stdarg.h>

static bool is_unsafe(uint32_t code)
{
    return code < 0xa0 || code > 0x10ffff || (code >= 0xd800 && code <= 0xdfff) ||
           (code >= 0x2028 && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069) ||
           code == 0xfffe || code == 0xffff;
}

/* The length of the well-formed, printable character at `at`, or 0. */
static size_t printable_length(const unsigned char *at)
{
    static const uint32_t smallest[] = {[2] = 0x80, [3] = 0x800, [4] = 0x10000};
    if (at[0] < 0x80)
        return at[0] >= ' ' && at[0] != 0x7f;
    if (at[0] < 0xc0 || at[0] >= 0xf8)
        return 0;

    size_t length = at[0] >= 0xf0 ? 4 : at[0] >= 0xe0 ? 3 : 2;
    uint32_t code = at[0] & (0x7fU >> length);
    for (size_t i = 1; i < length; i++) {
        if ((at[i] & 0xc0) != 0x80)
            return 0;
        code = code << 6 | (at[i] & 0x3fU);
    }
    return code < smallest[length] || is_unsafe(code) ? 0 : length;
}

size_t text_write_name(FILE *file, const char *name, const char *also)
{
    size_t characters = 0;
    for (const unsigned char *at = (const unsigned char *)name;; at++) {
        const unsigned char *clean = at;
        while (!*also && *at >= ' ' && *at < 0x7f)
            at++;
        characters += (size_t)(at - clean);
        for (size_t length; (length = printable_length(at)) && !(*also && strchr(also, *at));
             at += length)
            characters++;
        if (file)
            fwrite_unlocked(clean, 1, (size_t)(at - clean), file);
        if (!*at)
            return characters;
        if (file)
            fprintf(file, "\\x%02x", *at);
        characters += 4;
    }
}

void text_write_shell_word(FILE *file, const char *word)
{
    static const char plain[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"
                                "0123456789_-+=.,/:@%";
    if (*word && !word[strspn(word, plain)]) {
        fputs(word, file);
        return;
    }
    fputc('\'', file);
    for (; *word; word++) {
        if (*word == '\'')
            fputs("'\\''", file);
        else
            fputc(*word, file);
    }
    fputc('\'', file);
}

bool text_format(char *to, size_t size, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf(to, size, format, arguments);
    va_end(arguments);
    return length >= 0 && (size_t)length < size;
}

void text_append(char *to, size_t size, const char *format, ...)
{
    size_t used = strlen(to);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(to + used, size - used, format, arguments);
    va_end(arguments);
}

struct short_text text_bytes(uint64_t bytes)
{
    static const char *const units[] = {"B", "KiB", "MiB", "GiB", "TiB"};
    double value = (double)bytes;
    size_t unit = 0;
    for (; value >= 1024 && unit + 1 < LENGTH(units); unit++)
        value /= 1024;
    struct short_text out;
    text_format(out.text, sizeof out.text, "%.*f %s", unit ? 1 : 0, value, units[unit]);
    return out;
}

struct short_text text_count(uint64_t count)
{
    char digits[24];
    struct short_text out = {""};
    size_t length = (size_t)snprintf(digits, sizeof digits, "%" PRIu64, count), used = 0;
    for (size_t i = 0; i < length; i++) {
        if (i && (length - i) % 3 == 0)
            out.text[used++] = ',';
        out.text[used++] = digits[i];
    }
    return out;
}
