/* Prints a finished histogram. */
#pragma once

#include "analysis/histogram.h"
#include "cli/options.h"

struct rows_format {
    struct chosen keys; /* enum sort_key, in column order */
    double percent_limit;
    bool as_tsv;
};

/* Prints the rows from `first` up to `end`, which are those of one event. */
void print_rows(const struct histogram *histogram, size_t first, size_t end, const char *event,
                const struct rows_format *format);
