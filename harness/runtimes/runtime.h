/* A language that has a heap of its own. Its part inside the program is in allocators/runtimes. */
#pragma once

#include "holders/object_heaps.h"
#include "pages/programs.h"
#include "profile/runtime_frames.h"

/* What an adapter works with. */
struct adaptation {
    const struct runtime *runtime;
    struct runtime_frames *frames;
    struct runtime_report report; /* of one execution */
    void *state;                  /* the adapter's own, from NULL on */
};

/* A process, while it is still. */
struct runtime_process {
    const struct resident_process *resident;
    struct live_heap *live;
    struct owners *owners;
};

/* One of its tasks, just after a fault. */
struct runtime_task {
    const struct member *member;
    uint64_t thread_pointer;
    int memory;
    struct runtime_tables tables;
};

struct runtime {
    const char *name;
    enum runtime_id id;
    bool is_sampled;
    /* Leaves `heap` empty unless the process is this runtime's. */
    void (*describe)(struct adaptation *adaptation, struct runtime_process process,
                     struct object_heap *heap);
    /* These may be NULL. The first is told of each program, before its first instruction. */
    void (*began)(struct adaptation *adaptation, const struct member *member);
    /* For an interpreter, whose calls are not on the native stack. */
    void (*tell_callers)(struct adaptation *adaptation, const struct runtime_task *task,
                         struct outer_frames *frames);
    void (*free_state)(void *state); /* after each execution */
};

extern const struct runtime python_runtime, go_runtime, node_runtime, jvm_runtime;

/* Its frame, which profiles will be able to name. */
uint64_t adaptation_name(struct adaptation *adaptation, const struct place *place);

void adaptation_fail(struct adaptation *adaptation, const char *format, ...) PRINTF_LIKE(2, 3);
