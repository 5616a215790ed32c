#include "holders/stack_owners.h"

uint32_t stack_owners_get(struct stack_owners *known, struct owners *owners, struct live_heap *live,
                          uint32_t id)
{
    while (known->by_id.count <= id)
        *array_push(HEAP_ANALYSIS, &known->by_id) = 0;
    uint32_t *owner = &known->by_id.items[id];
    if (!*owner) {
        struct live_stack stack;
        live_heap_stack(live, id, &stack);
        *owner = owners_add(owners, stack.root, stack.frames, stack.depth);
    }
    return *owner;
}

void stack_owners_free(struct stack_owners *known, struct owners *owners)
{
    array_for_each(const uint32_t, owner, &known->by_id)
        owners_drop(owners, *owner);
    array_free(HEAP_ANALYSIS, &known->by_id);
}
