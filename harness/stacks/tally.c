#include "stacks/tally.h"

enum {
    BATCH_FRAMES = 1 << 14
};

static void count_batch(void *context)
{
    struct stack_batch *batch = context;
    struct call_tree *tree = batch->tree;
    const uint32_t *frames = batch->frames.items;
    for (size_t first = 0; first < batch->stacks.count; first += TABLE_BATCH) {
        const struct counted_stack *stacks = batch->stacks.items + first;
        struct call_path paths[TABLE_BATCH];
        size_t count = MIN(TABLE_BATCH, batch->stacks.count - first);
        for (size_t i = 0; i < count; frames += stacks[i++].depth)
            paths[i] = (struct call_path){frames, stacks[i].depth, NO_NODE};
        call_tree_add_paths(tree, paths, count);
        for (size_t i = 0; i < count; i++) {
            uint64_t *amounts = call_tree_amounts(tree, paths[i].node);
            amounts[0]++;
            if (tree->type_count > 1)
                amounts[1] += stacks[i].period;
        }
    }
    batch->frames.count = batch->stacks.count = 0;
}

uint32_t *stack_tally_reserve(struct stack_tally *tally, size_t depth)
{
    return array_extend(HEAP_ANALYSIS, &tally->batches[tally->filling].frames, depth);
}

void stack_tally_count(struct stack_tally *tally, size_t depth, uint64_t period)
{
    struct stack_batch *batch = &tally->batches[tally->filling];
    batch->tree = tally->tree;
    *array_push(HEAP_ANALYSIS, &batch->stacks) = (struct counted_stack){period, (uint32_t)depth};
    if (batch->frames.count < BATCH_FRAMES)
        return;
    background_start(&tally->helper, count_batch, batch);
    tally->filling = !tally->filling;
}

void stack_tally_finish(struct stack_tally *tally)
{
    background_free(&tally->helper);
    count_batch(&tally->batches[tally->filling]);
    for (struct stack_batch *batch = tally->batches; batch < tally->batches + 2; batch++) {
        array_free(HEAP_ANALYSIS, &batch->frames);
        array_free(HEAP_ANALYSIS, &batch->stacks);
    }
}
