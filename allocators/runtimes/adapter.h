/* What the parts that run inside a language's runtime have in common. */
#pragma once

#include "allocators/probe/stacks.h"

/* For a function of a runtime, which is NULL in any other program. */
#define IF_PRESENT __attribute__((weak, visibility("default")))

/* Call it before any of the rest. False, with the reason given, if there is no room. */
bool adapter_begin(enum runtime_id runtime);

/* Tells the user why it does not work. No part of this process's heap is then called free. */
void adapter_fail(enum runtime_id runtime, const char *format, ...) PRINTF_LIKE(2, 3);

/* Its frame, which mapbench will be able to name. */
uint64_t adapter_name(const struct place *place);

/* Shows mapbench a new table of SAMPLED_STACKS, all zero; or gives NULL. */
struct sampled *adapter_open_heap(enum runtime_id runtime);
void adapter_close_heap(struct sampled *heap);

/* What one sample of an object of that size stands for. */
struct sampled_amount adapter_weigh(uint64_t size);

/* The position of a stack in such a table. */
uint32_t adapter_sampled_stack(const uint64_t *frames, uint32_t depth);
