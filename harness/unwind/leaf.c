#include "unwind/leaf.h"

/* Where the leaf starts if this call is its own; 0 if it cannot be. Of several, the last is. */
static uint64_t start_by(const struct leaf *leaf, const struct call_site *call)
{
    bool may_be_own = call->kind == CALLS_WITHOUT_RULE && call->image == leaf->image &&
                      call->target <= leaf->offset;
    return may_be_own ? call->target : 0;
}

/* Deeper words may be locals that still hold the return address of an earlier call. */
static bool is_beyond_doubt(const struct leaf *leaf, const struct call_site *call)
{
    if (call->kind == CALLS_UNKNOWN)
        return leaf->of_frame.kind == CALLS_NOTHING || leaf->of_frame.kind == CALLS_WITH_RULE;
    return start_by(leaf, call) > start_by(leaf, &leaf->of_frame) &&
           (!call->frame_set_at || leaf->offset < call->frame_set_at);
}

int leaf_find_return(const struct leaf *leaf)
{
    /* A call of another function will do for the top word, since that may have jumped here. */
    const struct call_site *top = leaf->on_stack;
    bool is_outdone = start_by(leaf, top) < start_by(leaf, &leaf->of_frame) ||
                      (top->kind == CALLS_WITH_RULE && leaf->of_frame.kind == CALLS_UNKNOWN);
    if (top->kind != CALLS_NOTHING && !is_outdone)
        return 0;
    for (int word = 1; word < LEAF_WORDS; word++)
        if (is_beyond_doubt(leaf, &leaf->on_stack[word]))
            return word;
    return leaf->of_frame.kind == CALLS_WITH_RULE ? LEAF_LOST : LEAF_BY_FRAME_POINTER;
}
