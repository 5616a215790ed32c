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

uint32_t call_tree_add_node(struct call_tree *tree, uint32_t parent, uint32_t frame)
{
    struct call_node *node = table_put(&tree->nodes, &(struct call_node){parent, frame});
    if (tree->amounts.count < tree->nodes.count * tree->type_count)
        memset(array_extend(HEAP_ANALYSIS, &tree->amounts, tree->type_count), 0,
               tree->type_count * sizeof(uint64_t));
    return (uint32_t)(node - (struct call_node *)tree->nodes.items);
}

uint64_t call_tree_total(const struct call_tree *tree)
{
    uint64_t total = 0;
    for (uint32_t node = 0; node < tree->nodes.count; node++)
        total += call_tree_amount(tree, node);
    return total;
}
