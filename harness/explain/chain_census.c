#include "explain/chain_census.h"

#include "base/sort.h"

const struct view_rules view_rules[VIEWS] = {
    [VIEW_DEFAULT] = {"", "nothing", true, true, UINT32_MAX},
    [VIEW_NO_CHILDREN] = {" --no-children", "inclusive shares", false, true, UINT32_MAX},
    [VIEW_NO_GRAPH] = {" -g none", "call graphs", true, false, UINT32_MAX},
    [VIEW_FLAT] = {" --no-children -g none", "inclusive shares, call graphs", false, false,
                   UINT32_MAX},
    [VIEW_SHALLOW] = {" --max-stack 8", "all but the outermost 8 frames", true, true, 8},
};

#define OWN_LEVEL UINT16_MAX

/* What one stack gives to one row's graph: its frames from the row's own inward, or all of them. */
struct chain {
    uint32_t first; /* in `frames` */
    uint16_t depth;
    uint16_t level; /* of the first frame in its stack; OWN_LEVEL if the row is the sample's own */
};

/* A node of a row's graph. Unlike perf's, it only points to its run of frames. */
struct run {
    uint32_t parent, frame; /* the second is the first of the run */
    uint32_t id;            /* by which its children name it; 0 is the root */
    uint32_t first, length;
};

/* A distinct stack of the samples. */
struct stack {
    uint64_t root;
    uint32_t own_frame;
    struct chain chain;
};

/* Chains of the root at hand, to be grouped by row. */
struct row_slot {
    uint32_t latest_stack; /* plus 1 */
    uint32_t count, next;
};

struct graphs {
    const struct call_tree *tree;
    bool has_inlines;
    ARRAY(uint32_t) frames; /* of one stack after another, each outermost first */
    ARRAY(struct stack) stacks;
    struct row_slot *slots; /* by frame */
    ARRAY(uint32_t) rows;   /* the frames that have one */
    ARRAY(struct chain) chains;
    struct table runs;
};

static void add_stack(struct graphs *graphs, uint32_t end)
{
    const struct call_tree *tree = graphs->tree;
    uint32_t own = end;
    while (call_tree_frame(tree, own)->kind == FRAME_INLINED)
        own = call_tree_node(tree, own)->parent;
    struct stack stack = {.own_frame = call_tree_node(tree, own)->frame,
                          .chain = {(uint32_t)graphs->frames.count, .level = OWN_LEVEL}};
    const struct call_node *node = call_tree_node(tree, end);
    if (call_tree_frame(tree, end)->kind == FRAME_OWN_ADDRESS)
        node = call_tree_node(tree, node->parent);
    for (; node->parent != NO_NODE; node = call_tree_node(tree, node->parent))
        if (graphs->has_inlines ||
            ((const struct frame *)table_at(&tree->frames, node->frame))->kind != FRAME_INLINED)
            *array_push(HEAP_ANALYSIS, &graphs->frames) = node->frame;
    stack.chain.depth = (uint16_t)MIN(graphs->frames.count - stack.chain.first, OWN_LEVEL - 1);
    stack.root = node->frame;
    for (size_t inner = stack.chain.first, outer = graphs->frames.count; inner + 1 < outer;) {
        uint32_t frame = graphs->frames.items[inner];
        graphs->frames.items[inner++] = graphs->frames.items[--outer];
        graphs->frames.items[outer] = frame;
    }
    *array_push(HEAP_ANALYSIS, &graphs->stacks) = stack;
}

/* perf splits a node where a chain leaves it or ends inside it. Returns the frames that are new. */
static uint32_t add_chain(struct graphs *graphs, uint32_t first, uint32_t depth, uint32_t step)
{
    const uint32_t *frames = graphs->frames.items;
    struct table *runs = &graphs->runs;
    for (uint32_t parent = 0; depth;) {
        struct run *run = table_put(runs, &(struct run){parent, frames[first]});
        if (!run->id) {
            *run = (struct run){parent, frames[first], (uint32_t)runs->count, first, depth};
            break;
        }
        uint32_t same = 1, most = MIN(depth, run->length);
        while (same < most && frames[run->first + same * step] == frames[first + same * step])
            same++;
        parent = run->id;
        if (same < run->length) {
            uint32_t rest_at = run->first + same * step;
            struct run rest = {(uint32_t)runs->count + 1, frames[rest_at], run->id, rest_at,
                               run->length - same};
            run->id = parent = rest.parent;
            run->length = same;
            *(struct run *)table_put(runs, &rest) = rest;
        }
        first += same * step;
        depth -= same;
    }
    return depth;
}

static void count_row(struct graphs *graphs, uint32_t frame, const struct view_rules *view,
                      struct chain_counts *counts)
{
    const struct row_slot *slot = &graphs->slots[frame];
    const struct chain *end = graphs->chains.items + slot->next;
    bool exists = false;
    for (const struct chain *chain = end - slot->count; chain < end; chain++) {
        uint32_t level = chain->level == OWN_LEVEL ? 0 : chain->level;
        if (chain->level != OWN_LEVEL && (!view->has_caller_rows || level >= view->max_stack))
            continue;
        exists = true;
        if (!view->has_graphs)
            break;
        __builtin_prefetch(&graphs->frames.items[chain[chain + 4 < end ? 4 : 0].first]);
        uint32_t depth = MIN(chain->depth, view->max_stack - level);
        /* Without callers' rows, perf's graphs start from the innermost frame. */
        counts->frames += view->has_caller_rows
                              ? add_chain(graphs, chain->first, depth, 1)
                              : add_chain(graphs, chain->first + depth - 1, depth, UINT32_MAX);
    }
    counts->nodes += graphs->runs.count;
    table_clear(&graphs->runs);
    counts->rows += exists;
    counts->unresolved_rows +=
        exists && !((const struct frame *)table_at(&graphs->tree->frames, frame))->function;
}

/* Counts the chain, or once all are counted, puts it with the others of its row. */
static void give_chain(struct graphs *graphs, uint32_t stack, uint32_t frame, struct chain chain)
{
    struct row_slot *slot = &graphs->slots[frame];
    if (slot->latest_stack == stack)
        return; /* a row gets a stack once, from its outermost frame there */
    slot->latest_stack = stack;
    if (graphs->chains.count)
        graphs->chains.items[slot->next++] = chain;
    else if (!slot->count++)
        *array_push(HEAP_ANALYSIS, &graphs->rows) = frame;
}

static void give_chains(struct graphs *graphs, const struct stack *first, const struct stack *end)
{
    for (const struct stack *stack = first; stack < end; stack++) {
        struct chain whole = stack->chain;
        uint32_t number = (uint32_t)(stack - first) + 1;
        give_chain(graphs, number, stack->own_frame, whole);
        for (uint16_t level = 0; level < whole.depth; level++)
            give_chain(graphs, number, graphs->frames.items[whole.first + level],
                       (struct chain){whole.first + level, (uint16_t)(whole.depth - level), level});
    }
}

static void count_root(struct graphs *graphs, const struct stack *first, const struct stack *end,
                       struct chain_counts counts[VIEWS])
{
    graphs->rows.count = graphs->chains.count = 0;
    give_chains(graphs, first, end);
    uint32_t total = 0;
    array_for_each(const uint32_t, frame, &graphs->rows) {
        struct row_slot *slot = &graphs->slots[*frame];
        *slot = (struct row_slot){0, slot->count, total};
        total += slot->count;
    }
    (void)array_extend(HEAP_ANALYSIS, &graphs->chains, total);
    give_chains(graphs, first, end);
    array_for_each(const uint32_t, frame, &graphs->rows) {
        for (enum view view = 0; view < VIEWS; view++)
            count_row(graphs, *frame, &view_rules[view], &counts[view]);
        graphs->slots[*frame] = (struct row_slot){0};
    }
}

void chain_census_take(const struct call_tree *tree, bool has_inlines,
                       struct chain_counts counts[VIEWS])
{
    size_t slots_size = (tree->frames.count + 1) * sizeof(struct row_slot);
    struct graphs graphs = {tree, has_inlines,
                            .slots = heap_alloc_zeroed(HEAP_ANALYSIS, slots_size),
                            .runs = TABLE_OF(HEAP_ANALYSIS, struct run, id)};
    memset(counts, 0, VIEWS * sizeof *counts);
    for (uint32_t node = 0; node < tree->nodes.count; node++)
        if (call_tree_amounts(tree, node)[0])
            add_stack(&graphs, node);
    const struct stack *stacks = graphs.stacks.items;
    sort_by_key(graphs.stacks.items, graphs.stacks.count, sizeof *stacks, NULL);
    for (size_t first = 0, end = 0; first < graphs.stacks.count; first = end) {
        while (end < graphs.stacks.count && stacks[end].root == stacks[first].root)
            end++;
        count_root(&graphs, stacks + first, stacks + end, counts);
    }
    array_free(HEAP_ANALYSIS, &graphs.frames);
    array_free(HEAP_ANALYSIS, &graphs.stacks);
    array_free(HEAP_ANALYSIS, &graphs.rows);
    array_free(HEAP_ANALYSIS, &graphs.chains);
    heap_free(HEAP_ANALYSIS, graphs.slots, slots_size);
    table_free(&graphs.runs);
}
