/* Prints a finished histogram. */
#pragma once

#include "analysis/histogram.h"
#include "cli/options.h"

struct sort_column {
    const char *name, *title;
};

extern const struct sort_column sort_columns[SORT_KEYS];
extern const struct registry sort_keys;

struct rows_format {
    struct choices keys; /* of sort_columns */
    double percent_limit;
    bool as_tsv;
};

/* Prints the rows from `first` up to `end`, which are those of one event. */
void print_rows(const struct histogram *histogram, size_t first, size_t end, const char *event,
                const struct rows_format *format);
