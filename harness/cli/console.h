/* Standard error, and the end of the process. */
#pragma once

#include "base/error.h"

enum {
    EXIT_VERDICT = 1 /* over budget, or outputs differ; enum error_kind has the rest */
};

/* Makes signals and exhausted memory end in a clean-up. */
void console_init(void);

void warn(const char *format, ...) PRINTF_LIKE(1, 2);
void note(const char *format, ...) PRINTF_LIKE(1, 2);

/* A line that the next one replaces. It appears only on a terminal. */
void progress(const char *format, ...) PRINTF_LIKE(1, 2);
void progress_clear(void);

/* Both end any child, remove unfinished output and exit. */
_Noreturn void die(const struct error *error);
_Noreturn void die_with(enum error_kind kind, const char *format, ...) PRINTF_LIKE(2, 3);

/* Dies of `error` unless `succeeded`. */
static inline void must(bool succeeded, const struct error *error)
{
    if (!succeeded)
        die(error);
}

/* Dies if anything written to standard output was lost. */
void console_check_output(void);

/* A name from untrusted input, on standard output, padded to `width`. */
void print_name(const char *name, size_t width);
