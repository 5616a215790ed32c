/* The static footprint of a program or library: its sizes, and the pages that relocations dirty. */
#pragma once

#include "results/result.h"

enum {
    FOOTPRINT_PAGE = 4096
};

/* Fills an `elf` result. Reads the file, and runs nothing. */
bool footprint_describe(struct result *result, const char *path, struct error *error);

/* Adds what the program has dirtied by the time that it reaches main. This runs it. */
bool footprint_measure(struct result *result, const char *path, struct error *error);

/* Adds a result for each of one or two files; the second is compared with the first. */
bool footprint_compare(struct results *results, const char *const *paths, size_t count,
                       bool measures, struct error *error);
