/* The static footprint of a program or library: its sizes, and the pages that relocations dirty. */
#pragma once

#include "measure/results.h"

enum {
    FOOTPRINT_PAGE = 4096
};

/* Fills an `elf` result. Reads the file, and runs nothing. */
bool footprint_describe(json_t *result, const char *path, struct error *error);

/* Adds what the program has dirtied by the time that it reaches main. This runs it. */
bool footprint_measure(json_t *result, const char *path, struct error *error);
