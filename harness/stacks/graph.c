#include "stacks/graph.h"

#include "base/sort.h"

enum {
    AHEAD = 12
};

/* An amount that passes through a node. */
struct flow {
    uint64_t frame;
    uint64_t amount;
    uint32_t node;
};

struct flows {
    ARRAY(struct flow) list;
};

/* The flows of one frame. */
struct bundle {
    uint64_t rank, amount;
    size_t first, count;
};

static void add_flow(struct flows *flows, const struct tree_rows *rows, uint32_t node,
                     uint64_t amount)
{
    if (amount)
        *array_push(HEAP_ANALYSIS, &flows->list) =
            (struct flow){call_tree_node(rows->tree, node)->frame, amount, node};
}

static void step(const struct tree_rows *rows, const struct graph_request *request,
                 struct flow from, struct flows *to)
{
    const struct call_tree *tree = rows->tree;
    if (request->follows_callers) {
        uint32_t parent = call_tree_node(tree, from.node)->parent;
        if (call_tree_node(tree, parent)->parent != NO_NODE)
            add_flow(to, rows, parent, from.amount);
        return;
    }
    for (uint32_t child = rows->links[from.node].first_child; child != NO_NODE;
         child = rows->links[child].next_sibling)
        add_flow(to, rows, child, call_tree_amounts(tree, child)[request->type]);
}

/* The nodes lie all over a large tree, so what each step needs is fetched some steps ahead. */
static void step_all(const struct tree_rows *rows, const struct graph_request *request,
                     const struct flow *from, size_t count, struct flows *to)
{
    const struct call_tree *tree = rows->tree;
    for (size_t i = 0; i < count; i++) {
        if (i + 2 * AHEAD < count && !request->follows_callers)
            __builtin_prefetch(&rows->links[from[i + 2 * AHEAD].node]);
        uint32_t soon = from[MIN(i + AHEAD, count - 1)].node;
        uint32_t next = request->follows_callers ? call_tree_node(tree, soon)->parent
                                                 : rows->links[soon].first_child;
        if (next != NO_NODE) {
            __builtin_prefetch(call_tree_node(tree, next));
            __builtin_prefetch(call_tree_amounts(tree, next));
            __builtin_prefetch(&rows->links[next]);
        }
        step(rows, request, from[i], to);
    }
}

static int by_rank_and_frame(const void *left, const void *right, void *context)
{
    (void)context;
    const struct bundle *a = left, *b = right;
    return a->rank != b->rank ? ORDER(a->rank, b->rank) : ORDER(a->first, b->first);
}

/* Frees `flows`, which are what lies one step beyond a branch of `parent_amount`. */
static void walk(const struct tree_rows *rows, const struct graph_request *request,
                 struct flows flows, uint64_t parent_amount, size_t depth)
{
    ARRAY(struct bundle) bundles = {0};
    sort_by_key(flows.list.items, flows.list.count, sizeof(struct flow), NULL);
    for (size_t first = 0, end = 0; first < flows.list.count; first = end) {
        uint64_t amount = 0;
        for (;
             end < flows.list.count && flows.list.items[end].frame == flows.list.items[first].frame;
             end++)
            amount += flows.list.items[end].amount;
        if (amount >= request->least)
            *array_push(HEAP_ANALYSIS, &bundles) =
                (struct bundle){~amount, amount, first, end - first};
    }
    sort_by_key(bundles.items, bundles.count, sizeof *bundles.items, by_rank_and_frame);
    array_for_each(const struct bundle, bundle, &bundles) {
        const struct flow *first = flows.list.items + bundle->first;
        struct graph_branch branch = {call_tree_frame(rows->tree, first->node), bundle->amount,
                                      depth, bundle->amount != parent_amount};
        struct flows next = {0};
        if (!request->visit(&branch, request->context))
            continue;
        step_all(rows, request, first, bundle->count, &next);
        walk(rows, request, next, bundle->amount, depth + branch.splits_off);
    }
    array_free(HEAP_ANALYSIS, &bundles);
    array_free(HEAP_ANALYSIS, &flows.list);
}

void graph_walk(const struct tree_rows *rows, const struct tree_row *row,
                const struct graph_request *request)
{
    struct flows starts = {0}, flows = {0};
    uint64_t total = 0;
    for (uint32_t node = row->first_node; node != NO_NODE; node = tree_rows_next(rows, node)) {
        uint64_t amount = !request->is_inclusive ? tree_rows_own(rows, node, request->type)
                          : tree_rows_is_nested(rows, node)
                              ? 0
                              : call_tree_amounts(rows->tree, node)[request->type];
        if (amount)
            *array_push(HEAP_ANALYSIS, &starts.list) =
                (struct flow){.amount = amount, .node = node};
        total += amount;
    }
    step_all(rows, request, starts.list.items, starts.list.count, &flows);
    array_free(HEAP_ANALYSIS, &starts.list);
    walk(rows, request, flows, total, 0);
}
