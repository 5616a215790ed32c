#include "explain/chain_census.h"

#include "stacks/tree_rows.h"

const struct view_rules view_rules[VIEWS] = {
    [VIEW_DEFAULT] = {"", "nothing", true, true, UINT32_MAX},
    [VIEW_NO_CHILDREN] = {" --no-children", "inclusive shares", false, true, UINT32_MAX},
    [VIEW_NO_GRAPH] = {" -g none", "call graphs", true, false, UINT32_MAX},
    [VIEW_FLAT] = {" --no-children -g none", "inclusive shares, call graphs", false, false,
                   UINT32_MAX},
    [VIEW_SHALLOW] = {" --max-stack 8", "all but the outermost 8 frames", true, true, 8},
};

/* One frame of a row's graph. */
struct graph_step {
    uint32_t parent, frame;
    bool has_child, ends_node;
};

struct graph {
    const struct tree_rows *rows;
    const struct view_rules *view;
    struct chain_counts *counts;
    struct table steps;
    ARRAY(uint32_t) chain; /* frames, innermost first */
};

static void end_node(struct graph *graph, struct graph_step *step)
{
    graph->counts->nodes += !step->ends_node;
    step->ends_node = true;
}

/* perf splits a node where a chain leaves it or ends inside it. */
static uint32_t take_step(struct graph *graph, uint32_t parent, uint32_t frame)
{
    size_t known = graph->steps.count;
    uint32_t position = table_position(
        &graph->steps, table_put(&graph->steps, &(struct graph_step){parent, frame}));
    graph->counts->frames += graph->steps.count - known;
    if (graph->steps.count > known && parent != NO_NODE) {
        struct graph_step *above = table_at(&graph->steps, parent);
        if (above->has_child)
            end_node(graph, above);
        above->has_child = true;
    }
    return position;
}

/* Collects the frames from `end` up to `top`, or to the root. */
static void collect(struct graph *graph, uint32_t end, uint32_t top)
{
    const struct call_tree *tree = graph->rows->tree;
    graph->chain.count = 0;
    for (uint32_t node = end; call_tree_node(tree, node)->parent != NO_NODE;
         node = call_tree_node(tree, node)->parent) {
        if (node != end || !frame_is_own_row(call_tree_frame(tree, node)))
            *array_push(HEAP_ANALYSIS, &graph->chain) = call_tree_node(tree, node)->frame;
        if (node == top)
            break;
    }
}

static void add_chain(struct graph *graph, uint32_t end, uint32_t top, size_t most)
{
    collect(graph, end, top);
    size_t count = graph->chain.count;
    uint32_t step = NO_NODE;
    for (size_t i = 0; i < MIN(count, most); i++)
        step = take_step(graph, step,
                         graph->chain.items[graph->view->has_caller_rows ? count - 1 - i : i]);
    if (step != NO_NODE)
        end_node(graph, table_at(&graph->steps, step));
}

/* A caller's row gets the rest of each chain that passes through it, unless the sample is its own.
 */
static void add_callees(struct graph *graph, uint32_t top, size_t most)
{
    const struct tree_rows *rows = graph->rows;
    const struct call_tree *tree = rows->tree;
    for (uint32_t node = rows->links[top].first_child; node != NO_NODE;) {
        if (call_tree_node(tree, node)->frame != call_tree_node(tree, top)->frame &&
            tree_rows_own(rows, node, 0))
            add_chain(graph, node, top, most);
        uint32_t next = rows->links[node].first_child;
        for (; next == NO_NODE && node != top; node = call_tree_node(tree, node)->parent)
            next = rows->links[node].next_sibling;
        node = next;
    }
}

/* How many frames the view keeps from this one inward. */
static size_t frames_left(const struct graph *graph, uint32_t node)
{
    const struct call_tree *tree = graph->rows->tree;
    size_t left = graph->view->max_stack;
    while (left && left != UINT32_MAX &&
           call_tree_node(tree, node = call_tree_node(tree, node)->parent)->parent != NO_NODE)
        left--;
    return left;
}

static void count_row(struct graph *graph, const struct tree_row *row)
{
    const struct tree_rows *rows = graph->rows;
    const struct view_rules *view = graph->view;
    bool exists = row->own;
    for (uint32_t node = row->first_node; node != NO_NODE; node = tree_rows_next(rows, node)) {
        if (view->has_graphs && tree_rows_own(rows, node, 0))
            add_chain(graph, node, NO_NODE, view->max_stack);
        size_t left = view->has_caller_rows && !tree_rows_is_nested(rows, node)
                          ? frames_left(graph, node)
                          : 0;
        exists |= left > 0;
        if (left && view->has_graphs)
            add_callees(graph, node, left);
    }
    table_free(&graph->steps);
    graph->counts->rows += exists;
    graph->counts->unresolved_rows +=
        exists && !call_tree_frame(rows->tree, row->first_node)->function;
}

void chain_census_take(struct sample_tree *samples, struct chain_counts counts[VIEWS])
{
    struct tree_rows rows = tree_rows_new(&samples->tree, ROWS_BY_FRAME);
    for (enum view view = 0; view < VIEWS; view++) {
        counts[view] = (struct chain_counts){0};
        struct graph graph = {&rows, &view_rules[view], &counts[view],
                              TABLE_OF(HEAP_ANALYSIS, struct graph_step, has_child)};
        array_for_each(const struct tree_row, row, &rows.rows)
            count_row(&graph, row);
        array_free(HEAP_ANALYSIS, &graph.chain);
    }
    tree_rows_free(&rows);
}
