#include "holders/holder_rows.h"

#include "base/sort.h"
#include "holders/census.h"
#include "stacks/wrappers.h"

#include <stdlib.h>

enum {
    ROWS_KEPT = 300,
    CALLER_DEPTH = 12,
    CALLER_SHARE = 500 /* a caller is listed if it has this fraction of all the bytes */
};

/* A row, or one of the calls that led to it. */
struct link {
    uint32_t callee; /* a link, or NO_NODE for a row */
    uint32_t kind, function, file, line, is_label, is_sampled;
    int64_t amounts[HELD_AMOUNTS];
    uint32_t position;
};

struct lister {
    struct result *result;
    struct holder_rows *rows;
    const struct call_tree *tree;
    struct table links;
    int64_t least_caller_bytes;
};

static enum holder_kind kind_of(const struct call_tree *tree, uint32_t node)
{
    enum holder_kind kind = 0;
    while (call_tree_node(tree, node)->parent != NO_NODE)
        node = call_tree_node(tree, node)->parent;
    while (kind + 1 < HOLDER_KINDS &&
           !same_text(holder_kinds[kind].heading, call_tree_function(tree, node)))
        kind++;
    return kind;
}

static bool is_label(const struct call_tree *tree, uint32_t node)
{
    return !call_tree_frame(tree, node)->module;
}

static void add_stack(struct lister *lister, enum holder_kind kind, uint32_t node,
                      const uint64_t *amounts)
{
    const struct call_tree *tree = lister->tree;
    uint32_t callee = NO_NODE;
    for (size_t depth = 0; depth <= CALLER_DEPTH && (!depth || !is_label(tree, node)); depth++) {
        const struct frame *frame = call_tree_frame(tree, node);
        struct link *link = table_put(
            &lister->links, &(struct link){callee, kind, frame->function, frame->file,
                                           frame->file ? frame->line : 0, is_label(tree, node),
                                           frame->kind == FRAME_SAMPLED});
        for (size_t i = 0; i < HELD_AMOUNTS; i++)
            link->amounts[i] += (int64_t)amounts[i];
        callee = link->position = table_position(&lister->links, link);
        node = call_tree_node(tree, node)->parent;
    }
}

static int by_callee_then_size(const void *left, const void *right, void *names)
{
    const struct link *a = left, *b = right;
    if (a->callee != b->callee)
        return ORDER(a->callee, b->callee);
    int order = ORDER(llabs(b->amounts[HELD_BYTES]), llabs(a->amounts[HELD_BYTES]));
    order = order ? order : strcmp(names_text(names, a->function), names_text(names, b->function));
    return order ? order : ORDER(a->position, b->position);
}

static const struct link *first_caller(const struct lister *lister, uint32_t callee)
{
    size_t low = 0, high = lister->links.count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (((const struct link *)table_at(&lister->links, middle))->callee < callee)
            low = middle + 1;
        else
            high = middle;
    }
    return table_at(&lister->links, low);
}

static struct holder_row row_of(enum holder_kind kind, const int64_t *amounts)
{
    return (struct holder_row){holder_kinds[kind].name, .bytes = amounts[HELD_BYTES],
                               .blocks = amounts[HELD_BLOCKS],
                               .returnable_bytes = amounts[HELD_RETURNABLE]};
}

/* Rows sort last, so a search among callers always ends at one. */
// NOLINTNEXTLINE(misc-no-recursion): no deeper than CALLER_DEPTH
static void list_link(struct lister *lister, const struct link *link, uint32_t depth)
{
    const struct names *names = &lister->tree->names;
    struct holder_row row = row_of(link->kind, link->amounts);
    *(link->is_label ? &row.mapping : &row.function) =
        result_keep(lister->result, names_text(names, link->function));
    row.file = link->file ? result_keep(lister->result, names_text(names, link->file)) : NULL;
    row.line = link->line;
    row.depth = depth;
    row.is_sampled = link->is_sampled && !depth;
    *array_push(HEAP_ANALYSIS, &lister->rows->list) = row;
    for (const struct link *caller = first_caller(lister, link->position);
         caller->callee == link->position &&
         llabs(caller->amounts[HELD_BYTES]) > lister->least_caller_bytes;
         caller++)
        list_link(lister, caller, depth + 1);
}

static void list_rows(struct lister *lister)
{
    int64_t rest[HOLDER_KINDS][HELD_AMOUNTS] = {0};
    const struct link *first = first_caller(lister, NO_NODE),
                      *end = table_at(&lister->links, lister->links.count);
    for (const struct link *link = first; link < end; link++)
        lister->least_caller_bytes += llabs(link->amounts[HELD_BYTES]);
    lister->least_caller_bytes /= CALLER_SHARE;
    for (const struct link *link = first; link < end; link++) {
        if (link - first < ROWS_KEPT && link->amounts[HELD_BYTES])
            list_link(lister, link, 0);
        else
            for (size_t i = 0; i < HELD_AMOUNTS; i++)
                rest[link->kind][i] += link->amounts[i];
    }
    for (enum holder_kind kind = 0; kind < HOLDER_KINDS; kind++) {
        struct holder_row row = row_of(kind, rest[kind]);
        row.mapping = SMALLER_ONES;
        if (row.bytes)
            *array_push(HEAP_ANALYSIS, &lister->rows->list) = row;
    }
}

void holder_rows_list(struct result *result, struct holder_rows *rows, const struct call_tree *tree,
                      const struct words *wrappers)
{
    struct lister lister = {result, rows, tree, TABLE_OF(HEAP_ANALYSIS, struct link, amounts)};
    struct wrappers of_blocks = wrappers_new(wrappers, false),
                    of_pages = wrappers_new(wrappers, true);
    for (uint32_t leaf = 0; leaf < tree->nodes.count; leaf++) {
        const uint64_t *amounts = call_tree_amounts(tree, leaf);
        if (!amounts[HELD_BYTES] && !amounts[HELD_BLOCKS])
            continue;
        enum holder_kind kind = kind_of(tree, leaf);
        bool is_touch = kind == HOLDER_PAGES || kind == HOLDER_COPIES;
        add_stack(&lister, kind, wrappers_skip(is_touch ? &of_pages : &of_blocks, tree, leaf),
                  amounts);
    }
    table_seal(&lister.links);
    sort(lister.links.items, lister.links.count, sizeof(struct link), by_callee_then_size,
         (void *)&tree->names);
    rows->is_present = true;
    if (lister.links.count)
        list_rows(&lister);
    wrappers_free(&of_blocks);
    wrappers_free(&of_pages);
    table_free(&lister.links);
}

void holder_tree_drop_losses(struct call_tree *tree)
{
    array_for_each(uint64_t, amount, &tree->amounts)
        *amount = (int64_t)*amount < 0 ? 0 : *amount;
}
