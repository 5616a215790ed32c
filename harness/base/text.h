/* Text for people and for other programs. */
#pragma once

#include "base/util.h"

#include <stdio.h>

/*
 * Writes a name from untrusted input so that it stays one harmless field: control and
 * direction-changing characters, invalid UTF-8 and any byte of `also` become \xNN.
 * Returns the terminal columns that it takes; with no `file` it only counts them.
 */
size_t text_write_name(FILE *file, const char *name, const char *also);

/* Writes a word so that a POSIX shell reads it back unchanged. */
void text_write_shell_word(FILE *file, const char *word);

/* snprintf that says whether the whole text fitted. */
bool text_format(char *to, size_t size, const char *format, ...) PRINTF_LIKE(3, 4);

/* Adds to the text already there, cutting at `size`. */
void text_append(char *to, size_t size, const char *format, ...) PRINTF_LIKE(3, 4);

/* Returned by value, so that a call can stand in printf's arguments. */
struct short_text {
    char text[32];
};

struct short_text text_bytes(uint64_t bytes); /* 12.3 MiB */
struct short_text text_count(uint64_t count); /* 1,234,567 */
