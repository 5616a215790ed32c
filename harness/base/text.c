#include "base/text.h"

#include <inttypes.h>
#include <locale.h>
#include <stdarg.h>
#include <stdlib.h>
#include <wchar.h>

static bool is_unsafe(uint32_t code)
{
    return code < 0xa0 || code > 0x10ffff || (code >= 0xd800 && code <= 0xdfff) ||
           (code >= 0x2028 && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069) ||
           code == 0xfffe || code == 0xffff;
}

/* Results are UTF-8 whatever the user's locale. Without this one, only ASCII is printable. */
static locale_t utf8_locale(void)
{
    static locale_t locale;
    if (!locale)
        locale = newlocale(LC_CTYPE_MASK, "C.UTF-8", (locale_t)0);
    return locale;
}

/* The length of the well-formed, printable character at `at`, or 0. Adds its width. */
static size_t printable_length(const char *at, size_t *columns)
{
    if ((unsigned char)*at < 0x80) {
        bool is_printable = *at >= ' ' && *at != 0x7f;
        *columns += is_printable;
        return is_printable;
    }
    wchar_t code;
    locale_t before = uselocale(utf8_locale());
    size_t length = mbrtowc(&code, at, strnlen(at, 4), &(mbstate_t){0});
    if (length > 4 || is_unsafe((uint32_t)code))
        length = 0;
    else
        *columns += (size_t)abs(wcwidth(code)); /* -1 is a character newer than libc's tables */
    uselocale(before);
    return length;
}

size_t text_write_name(FILE *file, const char *name, const char *also)
{
    size_t columns = 0;
    for (const char *at = name;; at++) {
        const char *clean = at;
        while (!*also && (unsigned char)(*at - ' ') < 0x7f - ' ')
            at++;
        columns += (size_t)(at - clean);
        for (size_t length;
             !(*also && strchr(also, *at)) && (length = printable_length(at, &columns));)
            at += length;
        if (file)
            fwrite_unlocked(clean, 1, (size_t)(at - clean), file);
        if (!*at)
            return columns;
        if (file)
            fprintf(file, "\\x%02x", (unsigned char)*at);
        columns += 4;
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
