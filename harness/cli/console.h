/* Standard error, and the end of the process. */
#pragma once

#include "base/error.h"
#include "base/notice.h"

enum {
    EXIT_VERDICT = 1 /* over budget, or outputs differ; enum error_kind has the rest */
};

/* Shows notices, and makes signals and exhausted memory end in a clean-up. */
void console_init(void);

/* Progress appears only on a terminal, on a line that must go before anything else is printed. */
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

/* Call it before anything is printed. */
void console_open_output(void);

/* Dies if anything written to standard output was lost. */
void console_check_output(void);

/* A name from untrusted input, on standard output, padded to `width`. */
void print_name(const char *name, size_t width);
