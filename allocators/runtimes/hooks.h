/* What the rest of the probe asks of the runtimes, and tells them. Only if it records stacks. */
#pragma once

#include "allocators/probe/state.h"

/* The Python code on whose behalf a thread runs. All zero if there is none. */
struct runtime_caller {
    uint32_t stack;
    uint64_t boundary; /* in the interpreter's innermost native frame */
};

extern bool python_is_present;
extern PER_THREAD bool python_is_allocating; /* so what the thread maps is an arena */

void python_start(void);
struct runtime_caller python_caller(void);

/* The thread has mapped anonymous memory. Call it without the lock. */
void node_note_mapping(size_t size);
