#include "trace/stats.h"

#include "base/text.h"

#include <inttypes.h>
#include <stdarg.h>

void damage_note(struct damage *damage, uint64_t offset, const char *format, ...)
{
    if (damage->count == DAMAGE_NOTES)
        return;
    char what[sizeof damage->notes[0]];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(what, sizeof what, format, arguments);
    va_end(arguments);
    text_format(damage->notes[damage->count++], sizeof what, "at offset %" PRIu64 ": %s", offset,
                what);
}
