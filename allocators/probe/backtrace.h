/* The calling thread's stack. It takes no lock of the loader's, and little of that stack. */
#pragma once

#include "allocators/probe/state.h"

bool backtrace_start(void);

/* Gives frames as a journal has them, without the probe's own, and returns their number. */
uint32_t backtrace_take(uint64_t *frames, uint32_t most);
