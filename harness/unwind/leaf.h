/*
 * Where the innermost function has its return address, if it has no call-frame information.
 * Hand-written assembly seldom sets up a frame pointer, so following that one skips its caller.
 * The code tells more: a return address follows a call, and a direct call names its function.
 */
#pragma once

#include "unwind/rule.h"

/* What the instruction before an address is. Offsets are in the file that holds it. */
struct call_site {
    enum {
        CALLS_NOTHING,
        CALLS_UNKNOWN, /* through a pointer, or a stub */
        CALLS_WITH_RULE,
        CALLS_WITHOUT_RULE,
    } kind;
    uint32_t image;
    uint64_t target;
    uint64_t frame_set_at; /* from where the target has a frame pointer; 0 if it sets none up */
};

enum {
    LEAF_WORDS =
        7 /* x86-64 has six registers that a function must save, below its return address */
};

struct leaf {
    uint32_t image;
    uint64_t offset;
    /* The calls that the words at the stack pointer would return from, and that at the frame
     * pointer. */
    struct call_site on_stack[LEAF_WORDS], of_frame;
};

enum {
    LEAF_BY_FRAME_POINTER = -1,
    LEAF_LOST = -2,
};

/* For x86-64: which of the words on the stack is the return address, or one of the above. */
int leaf_find_return(const struct leaf *leaf);
