/* Frames in code that was made at run time. Their names come later, from /tmp/perf-PID.map. */
#pragma once

#include "model/dsos.h"
#include "profile/runtime_frames.h"

struct generated_code {
    struct table places;
};

struct generated_code generated_code_new(void);
void generated_code_free(struct generated_code *code);

/* `map` is a DSO_JIT, and must last. */
uint64_t generated_code_frame(struct generated_code *code, const struct dso *map, uint64_t address);

/* Those that no map names are all called GENERATED_CODE. */
void generated_code_name(const struct generated_code *code, struct runtime_frames *frames);
