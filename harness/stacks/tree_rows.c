#include "stacks/tree_rows.h"

#define OPEN_ROW (1U << 31)

struct grouping {
    struct tree_rows *rows;
    enum row_grain grain;
    struct table modules;
    /* By frame or module: its latest row plus 1, with OPEN_ROW while the walk is below one of its
     * nodes. */
    uint32_t *latest;
    size_t earlier_rows; /* those of other roots */
};

static void link_nodes(struct tree_rows *rows)
{
    struct call_tree *tree = rows->tree;
    memset(rows->links, 0xff, tree->nodes.count * sizeof *rows->links);
    for (uint32_t node = (uint32_t)tree->nodes.count; node-- > 0;) {
        uint32_t parent = call_tree_node(tree, node)->parent;
        if (parent == NO_NODE)
            continue;
        rows->links[node].next_sibling = rows->links[parent].first_child;
        rows->links[parent].first_child = node;
        for (size_t type = 0; type < tree->type_count; type++)
            call_tree_amounts(tree, parent)[type] += call_tree_amounts(tree, node)[type];
    }
}

static uint32_t *latest_of(struct grouping *grouping, uint32_t node)
{
    const struct call_tree *tree = grouping->rows->tree;
    if (grouping->grain == ROWS_BY_FRAME)
        return &grouping->latest[call_tree_node(tree, node)->frame];
    uint32_t module = grouping->grain == ROWS_BY_MODULE ? call_tree_frame(tree, node)->module : 0;
    return &grouping->latest[table_position(&grouping->modules,
                                            table_put(&grouping->modules, &module))];
}

static void enter(struct grouping *grouping, uint32_t root, uint32_t node)
{
    struct tree_rows *rows = grouping->rows;
    uint32_t *latest = latest_of(grouping, node), number = *latest & ~OPEN_ROW;
    if (number <= grouping->earlier_rows) {
        *array_push(HEAP_ANALYSIS, &rows->rows) = (struct tree_row){.root = root};
        number = (uint32_t)rows->rows.count;
    }
    struct tree_row *row = &rows->rows.items[number - 1];
    // NOLINTNEXTLINE(clang-analyzer-core.NullDereference): `latest` starts as zeros
    rows->links[node].next_in_row = row->first_node | (*latest & OPEN_ROW ? NESTED_NODE : 0);
    row->first_node = node;
    const uint64_t *amounts = call_tree_amounts(rows->tree, node);
    row->own += (uint32_t)tree_rows_own(rows, node, 0);
    if (!(*latest & OPEN_ROW)) {
        row->inclusive += (uint32_t)amounts[0];
        row->rank += amounts[rows->tree->type_count - 1];
    }
    *latest = number | OPEN_ROW;
}

/* Depth first, without recursion. */
static void group_under(struct grouping *grouping, uint32_t root)
{
    const struct tree_rows *rows = grouping->rows;
    grouping->earlier_rows = rows->rows.count;
    for (uint32_t node = rows->links[root].first_child; node != NO_NODE;) {
        enter(grouping, root, node);
        uint32_t next = rows->links[node].first_child;
        for (; next == NO_NODE && node != root; node = call_tree_node(rows->tree, node)->parent) {
            if (!tree_rows_is_nested(rows, node))
                *latest_of(grouping, node) &= ~OPEN_ROW;
            next = rows->links[node].next_sibling;
        }
        node = next;
    }
}

struct tree_rows tree_rows_new(struct call_tree *tree, enum row_grain grain)
{
    struct tree_rows rows = {
        tree, heap_alloc(HEAP_ANALYSIS, (tree->nodes.count + 1) * sizeof *rows.links),
        .has_inlines = call_tree_has_inlines(tree)};
    size_t size = (tree->frames.count + 1) * sizeof(uint32_t);
    struct grouping grouping = {&rows,
                                grain,
                                {HEAP_ANALYSIS, sizeof(uint32_t), .item_size = sizeof(uint32_t)},
                                heap_alloc_zeroed(HEAP_ANALYSIS, size)};
    link_nodes(&rows);
    for (uint32_t node = 0; node < tree->nodes.count; node++)
        if (call_tree_node(tree, node)->parent == NO_NODE)
            group_under(&grouping, node);
    heap_free(HEAP_ANALYSIS, grouping.latest, size);
    table_free(&grouping.modules);
    return rows;
}

void tree_rows_free(struct tree_rows *rows)
{
    heap_free(HEAP_ANALYSIS, rows->links, (rows->tree->nodes.count + 1) * sizeof *rows->links);
    array_free(HEAP_ANALYSIS, &rows->rows);
}

/* Of the stacks that go on from the node to a real call. */
static uint64_t amount_in_calls(const struct tree_rows *rows, uint32_t node, size_t type)
{
    uint64_t amount = 0;
    for (uint32_t child = rows->links[node].first_child; child != NO_NODE;
         child = rows->links[child].next_sibling)
        amount += rows->has_inlines && call_tree_frame(rows->tree, child)->kind == FRAME_INLINED
                      ? amount_in_calls(rows, child, type)
                      : call_tree_amounts(rows->tree, child)[type];
    return amount;
}

uint64_t tree_rows_own(const struct tree_rows *rows, uint32_t node, size_t type)
{
    if (rows->has_inlines && call_tree_frame(rows->tree, node)->kind == FRAME_INLINED)
        return 0;
    return call_tree_amounts(rows->tree, node)[type] - amount_in_calls(rows, node, type);
}

uint64_t tree_row_own(const struct tree_rows *rows, const struct tree_row *row, size_t type)
{
    uint64_t total = 0;
    for (uint32_t node = row->first_node; node != NO_NODE; node = tree_rows_next(rows, node))
        total += tree_rows_own(rows, node, type);
    return total;
}

uint64_t tree_row_inclusive(const struct tree_rows *rows, const struct tree_row *row, size_t type)
{
    uint64_t total = 0;
    for (uint32_t node = row->first_node; node != NO_NODE; node = tree_rows_next(rows, node))
        total += tree_rows_is_nested(rows, node) ? 0 : call_tree_amounts(rows->tree, node)[type];
    return total;
}
