/* A sample with its call stack, each address located in the maps of its time. */
#pragma once

#include "model/machine.h"

enum address_kind {
    ADDRESS_EXECUTING, /* the thread was interrupted there, or entered the kernel */
    ADDRESS_RETURN,    /* so the call is the instruction before it */
    ADDRESS_CALL,      /* within a call instruction */
};

/* How a user stack that had to be unwound ends. */
enum stack_end {
    STACK_WHOLE,
    STACK_TOO_DEEP,    /* for the recorded copy */
    STACK_LOST,        /* in code without call-frame information or a frame pointer */
    STACK_NOT_UNWOUND, /* it is of another architecture, or of a 32-bit program */
    STACK_DAMAGED,     /* its registers cannot be those of user code */
    STACK_ENDS
};

struct located_frame {
    struct location location;
    uint64_t address;
    enum address_kind kind : 8;
    enum cpumode mode : 8;
    bool lacks_rule; /* it was unwound without call-frame information */
};

struct sample {
    const struct thread *thread;
    struct location location;
    uint64_t time_ns, ip, period;
    uint32_t attr;
    enum cpumode mode;
    int32_t cpu; /* -1 if it was not recorded */
    /* Innermost first, so the first is mostly at `ip`. None unless the replay locates stacks. */
    uint16_t depth;
    uint8_t end; /* enum stack_end */
    const struct located_frame *frames;
};
