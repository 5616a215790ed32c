#include "stacks/tally.h"

struct counted_stack {
    uint64_t period;
    uint32_t depth, type;
    uint32_t frames[];
};

static size_t size_of(size_t depth)
{
    return round_up(offsetof(struct counted_stack, frames) + depth * sizeof(uint32_t),
                    _Alignof(struct counted_stack));
}

static void count_stacks(const void *items, size_t size, void *context)
{
    struct call_tree *tree = context;
    for (const char *at = items, *end = at + size; at < end;) {
        struct call_path paths[TABLE_BATCH];
        const struct counted_stack *stacks[TABLE_BATCH];
        size_t count = 0;
        for (; count < TABLE_BATCH && at < end; count++) {
            const struct counted_stack *stack = (const void *)at;
            paths[count] = (struct call_path){stack->frames, stack->depth, NO_NODE};
            stacks[count] = stack;
            at += size_of(stack->depth);
        }
        call_tree_add_paths(tree, paths, count);
        for (size_t i = 0; i < count; i++) {
            uint64_t *amounts = call_tree_amounts(tree, paths[i].node) + stacks[i]->type;
            amounts[0]++;
            if (tree->type_count > 1)
                amounts[1] += stacks[i]->period;
        }
    }
}

struct relay stack_tally_new(struct call_tree *tree)
{
    return (struct relay){count_stacks, .context = tree};
}

uint32_t *stack_tally_add(struct relay *tally, size_t depth, uint32_t type, uint64_t period)
{
    relay_offer(tally);
    struct counted_stack *stack = relay_extend(tally, size_of(depth));
    stack->period = period;
    stack->type = type;
    stack->depth = (uint32_t)depth;
    return stack->frames;
}
