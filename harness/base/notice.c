#include "base/notice.h"

#include "base/error.h"

#include <stdarg.h>
#include <stdio.h>

static void (*current_listener)(enum notice_kind kind, const char *text);

void notice_listen(void (*listener)(enum notice_kind kind, const char *text))
{
    current_listener = listener;
}

void notice(enum notice_kind kind, const char *format, ...)
{
    char text[sizeof(struct error)];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    if (current_listener)
        current_listener(kind, text);
}
