#include "stacks/folded.h"

#include "base/text.h"

#include <inttypes.h>
#include <stdlib.h>

/* A node of the tree in which frames of one name are one. */
struct named_node {
    uint32_t parent, function;
    uint64_t amount;
};

static struct table merge_by_name(const struct call_tree *tree)
{
    struct table merged = TABLE_OF(HEAP_ANALYSIS, struct named_node, amount);
    size_t size = (tree->nodes.count + 1) * sizeof(uint32_t);
    uint32_t *places = heap_alloc_zeroed(HEAP_ANALYSIS, size);
    for (uint32_t node = 0; node < tree->nodes.count; node++) {
        uint32_t parent = call_tree_node(tree, node)->parent;
        struct named_node key = {parent == NO_NODE ? NO_NODE : places[parent],
                                 call_tree_frame(tree, node)->function, 0};
        struct named_node *named = table_put(&merged, &key);
        named->amount += call_tree_amount(tree, node);
        places[node] = table_position(&merged, named);
    }
    heap_free(HEAP_ANALYSIS, places, size);
    table_seal(&merged);
    return merged;
}

void folded_visit(const struct call_tree *tree, folded_visitor *visit, void *context)
{
    struct table merged = merge_by_name(tree);
    const struct named_node *nodes = merged.items;
    ARRAY(uint32_t) path = {0};
    char *text;
    size_t size;
    FILE *line = heap_checked(open_memstream(&text, &size));
    for (uint32_t leaf = 0; leaf < merged.count; leaf++) {
        if (!nodes[leaf].amount)
            continue;
        for (uint32_t at = leaf; at != NO_NODE; at = nodes[at].parent)
            *array_push(HEAP_ANALYSIS, &path) = nodes[at].function;
        rewind(line);
        while (path.count) {
            text_write_name(line, names_text(&tree->names, path.items[--path.count]), ";");
            fputc(path.count ? ';' : '\0', line);
        }
        fflush(line);
        visit(text, nodes[leaf].amount, context);
    }
    fclose(line);
    free(text);
    array_free(HEAP_ANALYSIS, &path);
    table_free(&merged);
}

static void write_line(const char *stack, uint64_t amount, void *file)
{
    fprintf(file, "%s %" PRIu64 "\n", stack, amount);
}

void folded_write(const struct call_tree *tree, FILE *file)
{
    folded_visit(tree, write_line, file);
}
