#include "base/words.h"

#include "base/text.h"

#include <ctype.h>
#include <stdarg.h>
#include <stdlib.h>

#define BLANKS " \t\n"

void words_free(struct words *words)
{
    array_for_each(char *, word, &words->list)
        heap_free_text(HEAP_ANALYSIS, *word);
    array_free(HEAP_ANALYSIS, &words->list);
}

const char *words_add(struct words *words, const char *word)
{
    char **slots = array_extend(HEAP_ANALYSIS, &words->list, 2);
    words->list.count--;
    slots[1] = NULL;
    return slots[0] = heap_copy_text(HEAP_ANALYSIS, word);
}

const char *words_format(struct words *words, const char *format, ...)
{
    char *text;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    const char *word = words_add(words, heap_checked(length < 0 ? NULL : text));
    free(text);
    return word;
}

bool words_contain(const struct words *words, const char *word)
{
    array_for_each(char *const, other, &words->list) {
        if (same_text(*other, word))
            return true;
    }
    return false;
}

const char *words_add_command_line(struct words *words, const char *const *argv)
{
    char *text;
    size_t size;
    FILE *out = heap_checked(open_memstream(&text, &size));
    for (const char *const *word = argv; *word; word++) {
        fputs(word == argv ? "" : " ", out);
        text_write_shell_word(out, *word);
    }
    fclose(out);
    const char *line = words_add(words, text);
    free(text);
    return line;
}

bool words_track_quote(char *open_quote, char c)
{
    bool is_mark = *open_quote ? c == *open_quote : c == '\'' || c == '"';
    if (is_mark)
        *open_quote = *open_quote ? '\0' : c; // NOLINT(*-narrowing-conversions)
    return is_mark;
}

static bool needs_shell(const char *at, bool starts_word)
{
    return strchr("|&;<>", *at) || (starts_word && starts_with(at, "~/")) ||
           (*at == '$' && (isalpha((unsigned char)at[1]) || at[1] == '{' || at[1] == '('));
}

static bool split_in_place(struct words *words, char *line, struct error *error)
{
    for (char *at = line; *(at += strspn(at, BLANKS));) {
        char *word = at, *to = at, quote = '\0';
        for (; *at && (quote || !strchr(BLANKS, *at)); at++) {
            if (*at == '\\' && at[1] && (!quote || (quote == '"' && strchr("\"\\$`", at[1]))))
                *to++ = *++at;
            else if (!quote && needs_shell(at, at == word))
                return fail_input(error, "'%c' needs a shell: add --shell sh, or quote it", *at);
            else if (!words_track_quote(&quote, *at))
                *to++ = *at;
        }
        if (quote)
            return fail_input(error, "a command has an unclosed %c", quote);
        at += *at != '\0';
        *to = '\0';
        words_add(words, word);
    }
    return true;
}

bool words_split_command_line(struct words *words, const char *line, struct error *error)
{
    char *copy = heap_checked(strdup(line));
    bool split = split_in_place(words, copy, error);
    free(copy);
    return split;
}

void words_split_list(struct words *words, const char *list)
{
    char *item = heap_checked(strdup(list));
    do {
        char *to = item;
        for (; *list && *list != ','; list++)
            *to++ = *(list += list[0] == '\\' && list[1] == ',');
        *to = '\0';
        words_add(words, item);
    } while (*list++);
    free(item);
}
