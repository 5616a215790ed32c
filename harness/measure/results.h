/* The one JSON form that every command's results take. docs/results.md describes it. */
#pragma once

#include "base/error.h"
#include "measure/timeline.h"

#include <jansson.h>

json_t *results_new(const char *version, const char *const *command);
void results_note_version(json_t *results, const char *what, const char *version);

/* Borrowed from `results`. A name that is taken gets a number. */
json_t *results_add(json_t *results, const char *kind, const char *name);

/* Sets a metric that has only one value. */
void result_set(json_t *result, const char *metric, uint64_t value);
void result_set_real(json_t *result, const char *metric, double value);

/* Adds one run's value; the metric becomes the median of all so far. */
void result_add_run(json_t *result, const char *metric, uint64_t value);
void result_add_seconds(json_t *result, const char *metric, double seconds);

void result_set_timeline(json_t *result, const char *name, const char *unit,
                         const struct timeline *timeline);
void result_set_trace(json_t *result, const char *path, uint64_t hash, bool is_partial);

/* Adds `item`, which it takes, to the array under `key`. */
void json_append_to(json_t *object, const char *key, json_t *item);

/* Any bytes as a JSON string, escaped as by text_write_name. */
json_t *json_name(const char *text);
void json_set_name(json_t *object, const char *key, const char *text);

/* Words, up to a NULL, as a line for a shell. */
json_t *json_command(const char *const *words);

void results_print(const json_t *results, FILE *file);
