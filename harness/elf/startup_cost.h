/* What a program or library costs before main: its sizes, and the pages that relocations dirty. */
#pragma once

#include "results/result.h"

enum {
    PREDICTED_PAGE_BYTES = 4096
};

/* Fills an `elf` result. Reads the file, and runs nothing. */
bool startup_cost_describe(struct result *result, const char *path, struct error *error);

/* Adds what the program has dirtied by the time that it reaches main. This runs it. */
bool startup_cost_measure(struct result *result, const char *path, struct error *error);

/* Adds a result for each of one or two files; the second is compared with the first. */
bool startup_cost_compare(struct results *results, const char *const *paths, size_t count,
                          bool measures, struct error *error);
