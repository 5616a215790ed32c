#include "stacks/call_tree.h"

static struct table set_of(size_t item_size)
{
    return (struct table){.kind = HEAP_ANALYSIS, .key_size = item_size, .item_size = item_size};
}

struct call_tree call_tree_new(const struct amount_type *types, size_t count, size_t main_type)
{
    struct call_tree tree = {names_new(HEAP_ANALYSIS),
                             set_of(sizeof(struct frame)),
                             set_of(sizeof(struct call_node)),
                             types,
                             count,
                             main_type,
                             {0}};
    names_add(&tree.names, "");
    return tree;
}

void call_tree_free(struct call_tree *tree)
{
    names_free(&tree->names);
    table_free(&tree->frames);
    table_free(&tree->nodes);
    array_free(HEAP_ANALYSIS, &tree->amounts);
}

uint32_t call_tree_add_frame(struct call_tree *tree, struct frame frame)
{
    return table_position(&tree->frames, table_put(&tree->frames, &frame));
}

static void extend_amounts(struct call_tree *tree)
{
    size_t missing = tree->nodes.count * tree->type_count - tree->amounts.count;
    if (missing)
        memset(array_extend(HEAP_ANALYSIS, &tree->amounts, missing), 0, missing * sizeof(uint64_t));
}

uint32_t call_tree_add_node(struct call_tree *tree, uint32_t parent, uint32_t frame)
{
    struct call_node *node = table_put(&tree->nodes, &(struct call_node){parent, frame});
    extend_amounts(tree);
    return (uint32_t)(node - (struct call_node *)tree->nodes.items);
}

void call_tree_add_paths(struct call_tree *tree, struct call_path *paths, size_t count)
{
    struct call_path *open[TABLE_BATCH];
    for (size_t i = 0; i < count; i++)
        (open[i] = &paths[i])->node = NO_NODE;
    for (uint32_t level = 1; count; level++) {
        struct call_node keys[TABLE_BATCH];
        uint32_t nodes[TABLE_BATCH];
        size_t deeper = 0;
        for (size_t i = 0; i < count; i++)
            keys[i] = (struct call_node){open[i]->node, open[i]->frames[open[i]->depth - level]};
        table_put_all(&tree->nodes, keys, count, nodes);
        for (size_t i = 0; i < count; i++) {
            open[i]->node = nodes[i];
            if (open[i]->depth > level)
                open[deeper++] = open[i];
        }
        count = deeper;
    }
    extend_amounts(tree);
}

uint64_t call_tree_total(const struct call_tree *tree)
{
    uint64_t total = 0;
    for (uint32_t node = 0; node < tree->nodes.count; node++)
        total += call_tree_amount(tree, node);
    return total;
}

void call_tree_seal(struct call_tree *tree)
{
    table_seal(&tree->frames);
    table_seal(&tree->nodes);
}

bool call_tree_has_inlines(const struct call_tree *tree)
{
    for (size_t i = 0; i < tree->frames.count; i++)
        if (((const struct frame *)table_at(&tree->frames, i))->kind == FRAME_INLINED)
            return true;
    return false;
}
