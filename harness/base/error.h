/* How failure travels: a false return, with the cause written for a person to read. */
#pragma once

#include "base/util.h"

/* The values are the exit statuses. */
enum error_kind {
    ERROR_NONE = 0,
    ERROR_INPUT = 2,       /* wrong usage, unreadable input or unwritable output */
    ERROR_MEASUREMENT = 3, /* any number produced would be wrong */
};

struct error {
    enum error_kind kind;
    char text[1024];
};

/* What an iterator returns. */
enum step {
    STEP_ITEM,
    STEP_END,
    STEP_ERROR,
};

void error_set(struct error *error, enum error_kind kind, const char *format, ...)
    PRINTF_LIKE(3, 4);

/* Puts "context: " before the message. */
void error_prefix(struct error *error, const char *context);

/* Both are false, so that a function can `return fail_input(...)`. */
#define fail_input(error, ...) (error_set(error, ERROR_INPUT, __VA_ARGS__), false)
#define fail_measurement(error, ...) (error_set(error, ERROR_MEASUREMENT, __VA_ARGS__), false)
