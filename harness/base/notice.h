/* Messages that are not failures. They go to whoever listens; until someone does, nowhere. */
#pragma once

#include "base/util.h"

enum notice_kind {
    NOTICE_PROGRESS, /* replaced by the next notice */
    NOTICE_BUSY,     /* the latest progress still holds; it has no text */
    NOTICE_NOTE,
    NOTICE_WARNING,
};

void notice_listen(void (*listener)(enum notice_kind kind, const char *text));

void notice(enum notice_kind kind, const char *format, ...) PRINTF_LIKE(2, 3);

#define progress(...) notice(NOTICE_PROGRESS, __VA_ARGS__)
#define still_busy() notice(NOTICE_BUSY, "%s", "")
#define note(...) notice(NOTICE_NOTE, __VA_ARGS__)
#define warn(...) notice(NOTICE_WARNING, __VA_ARGS__)
