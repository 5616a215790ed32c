#include "profile/own_wrappers.h"

#include "profile/raw_profile.h"
#include "stacks/wrappers.h"

#include <fnmatch.h>

enum {
    LAYERS_MAX = 6,     /* of wrappers around wrappers */
    UNNAMED_LAYERS = 3, /* further out, a function of many sizes is likely to be a container */
    CALLERS_MIN = 3,
    FUNNEL_STACKS_MIN = 16,
    LINES_MAX = 2,  /* that allocate: one, and one to try again */
    SIZE_SPREAD = 4 /* between the callers' mean sizes */
};

struct call {
    uint32_t function, caller;
    double bytes, blocks;
};

struct range_of_sizes {
    double least, most;
};

struct suspect {
    uint32_t function;
    uint32_t lines, callers, stacks;
    struct range_of_sizes by_caller, by_stack;
};

struct line {
    uint32_t frame;
    uint32_t is_known;
};

static void widen(struct range_of_sizes *sizes, double size)
{
    sizes->least = sizes->most ? MIN(sizes->least, size) : size;
    sizes->most = MAX(sizes->most, size);
}

static bool is_wide(struct range_of_sizes sizes)
{
    return sizes.most >= SIZE_SPREAD * MAX(sizes.least, 1);
}

static void gather(const struct call_tree *tree, const struct words *known, struct table *suspects)
{
    struct wrappers wrappers = wrappers_new(known, false);
    struct table calls = TABLE_OF(HEAP_ANALYSIS, struct call, bytes),
                 lines = TABLE_OF(HEAP_ANALYSIS, struct line, is_known);
    for (uint32_t leaf = 0; leaf < tree->nodes.count; leaf++) {
        const uint64_t *amounts = call_tree_amounts(tree, leaf);
        uint32_t node = amounts[ALLOC_OBJECTS] ? wrappers_skip(&wrappers, tree, leaf) : NO_NODE;
        if (node == NO_NODE || call_tree_node(tree, node)->parent == NO_NODE ||
            frame_is_of_runtime(call_tree_frame(tree, node)->kind))
            continue;
        uint32_t function = call_tree_frame(tree, node)->function;
        struct call *call = table_put(
            &calls,
            &(struct call){function,
                           call_tree_frame(tree, call_tree_node(tree, node)->parent)->function});
        call->bytes += (double)amounts[ALLOC_SPACE];
        call->blocks += (double)amounts[ALLOC_OBJECTS];
        struct line *line = table_put(&lines, &call_tree_node(tree, node)->frame);
        struct suspect *suspect = table_put(suspects, &function);
        suspect->lines += !line->is_known;
        line->is_known = true;
        suspect->stacks++;
        widen(&suspect->by_stack, (double)amounts[ALLOC_SPACE] / (double)amounts[ALLOC_OBJECTS]);
    }
    for (size_t i = 0; i < calls.count; i++) {
        const struct call *call = table_at(&calls, i);
        struct suspect *suspect = table_put(suspects, &call->function);
        suspect->callers++;
        widen(&suspect->by_caller, call->bytes / call->blocks);
    }
    table_free(&calls);
    table_free(&lines);
    wrappers_free(&wrappers);
}

static bool wraps(const struct suspect *suspect, const char *name, size_t layer,
                  uint64_t all_stacks)
{
    /* The innermost of several layers has one caller, but most of the program goes through it. */
    bool is_funnel = suspect->lines <= LINES_MAX && suspect->stacks >= FUNNEL_STACKS_MIN &&
                     suspect->stacks > all_stacks / 2;
    if (suspect->stacks >= CALLERS_MIN && fnmatch("*alloc", name, FNM_CASEFOLD) == 0)
        return true; /* a pool's, which may have only one size */
    if (is_funnel || strcasestr(name, "alloc"))
        return is_wide(suspect->by_stack);
    return layer < UNNAMED_LAYERS && suspect->callers >= CALLERS_MIN &&
           suspect->lines <= LINES_MAX && is_wide(suspect->by_caller);
}

void own_wrappers_find(const struct call_tree *tree, struct words *known)
{
    for (size_t layer = 0, before = SIZE_MAX; layer < LAYERS_MAX && known->list.count != before;
         layer++) {
        struct table suspects = TABLE_OF(HEAP_ANALYSIS, struct suspect, lines);
        before = known->list.count;
        gather(tree, known, &suspects);
        uint64_t stacks = 0;
        for (size_t i = 0; i < suspects.count; i++)
            stacks += ((const struct suspect *)table_at(&suspects, i))->stacks;
        for (size_t i = 0; i < suspects.count; i++) {
            const struct suspect *suspect = table_at(&suspects, i);
            const char *name = names_text(&tree->names, suspect->function);
            if (wraps(suspect, name, layer, stacks) && !words_contain(known, name))
                words_add(known, name);
        }
        table_free(&suspects);
    }
}
