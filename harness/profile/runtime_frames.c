#include "profile/runtime_frames.h"

void runtime_frames_free(struct runtime_frames *frames)
{
    table_free(&frames->by_frame);
    words_free(&frames->texts);
}

void runtime_frames_add(struct runtime_frames *frames, struct runtime_frame frame)
{
    if (!frames->by_frame.item_size)
        frames->by_frame = TABLE_OF(HEAP_SYMBOLS, struct runtime_frame, runtime);
    struct runtime_frame *known = table_put(&frames->by_frame, &frame);
    if (known->function)
        return;
    *known = frame;
    known->function = words_add(&frames->texts, *frame.function ? frame.function : "(no name)");
    known->file = words_add(&frames->texts, frame.file);
}

const struct runtime_frame *runtime_frames_find(const struct runtime_frames *frames, uint64_t frame)
{
    return frames && frames->by_frame.count ? table_find(&frames->by_frame, &frame) : NULL;
}
