/* A sample with its call stack, each address located in the maps of its time. */
#pragma once

#include "model/machine.h"

enum address_kind {
    ADDRESS_EXECUTING, /* the thread was interrupted there, or entered the kernel */
    ADDRESS_RETURN,    /* so the call is the instruction before it */
};

struct located_frame {
    struct location location;
    uint64_t address;
    enum address_kind kind;
    enum cpumode mode;
};

struct sample {
    const struct thread *thread;
    struct location location;
    uint64_t time_ns, ip, period;
    uint32_t attr;
    enum cpumode mode;
    int32_t cpu; /* -1 if it was not recorded */
    /* Innermost first, so the first is mostly at `ip`. None unless the replay locates stacks. */
    uint32_t depth;
    const struct located_frame *frames;
};
