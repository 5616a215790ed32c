#include "runtimes/runtime.h"

#include <stdarg.h>
#include <stdio.h>

uint64_t adaptation_name(struct adaptation *adaptation, const struct place *place)
{
    const struct runtime *runtime = adaptation->runtime;
    struct runtime_frame frame = {
        place_frame(place), runtime->name, place->function,
        place->file,        place->line,   runtime->is_sampled ? FRAME_SAMPLED : FRAME_OF_RUNTIME};
    runtime_frames_add(adaptation->frames, frame);
    return frame.frame;
}

void adaptation_fail(struct adaptation *adaptation, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(adaptation->report.trouble, sizeof adaptation->report.trouble, format, arguments);
    va_end(arguments);
}
