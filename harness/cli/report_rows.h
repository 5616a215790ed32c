/* Prints a report's rows, as a table or as TSV. */
#pragma once

#include "base/choices.h"
#include "base/registry.h"
#include "report/filter.h"

struct sort_column {
    const char *name, *title;
};

extern const struct sort_column sort_columns[SORT_KEYS];
extern const struct registry sort_keys;

struct rows_format {
    struct choices keys; /* of sort_columns */
    double percent_limit;
    bool as_tsv, is_inclusive;
};

/* Sorted by event, then by falling period. */
struct row_source {
    const void *context;
    size_t count;
    struct row (*row_at)(const void *context, size_t position);
    struct event_total (*total_of)(const void *context, uint32_t attr);
    void (*print_below)(const void *context, size_t position, const struct row *row); /* or NULL */
};

/* The end of the rows that have the event of the one at `first`. */
size_t rows_of_event(const struct row_source *source, size_t first);

/* Prints the rows from `first` up to `end`, which are those of one event. */
void print_rows(const struct row_source *source, size_t first, size_t end, const char *event,
                const struct rows_format *format);
