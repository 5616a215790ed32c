/* The names of frames that no binary has: those of a language's own code, and of generated code. */
#pragma once

#include "base/words.h"
#include "stacks/call_tree.h"

struct runtime_frame {
    uint64_t frame;                        /* for which is_runtime_frame holds */
    const char *runtime, *function, *file; /* the last may be "" */
    uint32_t line;
    enum frame_kind kind;
};

/* All zero is empty. A frame is a hash of what it names, so one table serves every execution. */
struct runtime_frames {
    struct table by_frame;
    struct words texts;
};

void runtime_frames_free(struct runtime_frames *frames);

/* Copies the function and the file. */
void runtime_frames_add(struct runtime_frames *frames, struct runtime_frame frame);

/* NULL if it is not there, or `frames` is NULL. */
const struct runtime_frame *runtime_frames_find(const struct runtime_frames *frames,
                                                uint64_t frame);
