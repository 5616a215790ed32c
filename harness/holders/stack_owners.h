/* The owner of each stack that one process's probe has numbered. A number never changes its stack.
 */
#pragma once

#include "heap/live_heap.h"
#include "pages/owners.h"

/* All zero is none yet. */
struct stack_owners {
    ARRAY(uint32_t) by_id; /* 0 until it is needed */
};

/* It lasts until they are freed. */
uint32_t stack_owners_get(struct stack_owners *known, struct owners *owners, struct live_heap *live,
                          uint32_t id);
void stack_owners_free(struct stack_owners *known, struct owners *owners);
