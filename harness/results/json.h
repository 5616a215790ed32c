/* The one JSON form that every command's results take. docs/results.md describes it. */
#pragma once

#include "results/result.h"

#include <jansson.h>

enum json_layout {
    LAYOUT_INDENTED,
    LAYOUT_LINE_PER_RESULT /* keeps a large file small, and its diffs readable */
};

/* Write errors stay in the FILE. */
void results_write(const struct results *results, enum json_layout layout, FILE *file);

/* The table of metrics, by name. */
json_t *metrics_as_json(void);

/* Any bytes as a JSON string, escaped as by text_write_name. */
json_t *json_name(const char *text);
