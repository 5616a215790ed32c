/* Reads a symbol list line by line through a fixed buffer. */
#pragma once

#include "base/util.h"

struct lines {
    int fd;
    uint64_t offset;
    size_t at, end;
    bool skipping; /* the rest of an overlong line */
    char buffer[32768];
};

void lines_start(struct lines *lines, int fd);

/* The next line without its ending, or NULL. Skips a byte-order mark and overlong lines. */
char *lines_next(struct lines *lines);

/* Reads a hexadecimal number, with or without 0x, and the blanks around it. One must follow. */
bool lines_parse_hex(char **text, uint64_t *value);
