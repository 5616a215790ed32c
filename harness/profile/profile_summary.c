#include "profile/profile_summary.h"

#include "base/path.h"
#include "base/sort.h"
#include "stacks/folded.h"
#include "stacks/wrappers.h"

enum {
    NAMES_KEPT = 1000,
    STACKS_KEPT = 200,
    SITES_KEPT = 100,
    CALLERS_SHOWN = 4
};

/* Bytes under one or two ids, with the node that has most of them. */
struct share {
    uint32_t key[4];
    uint64_t bytes, largest_bytes;
    uint32_t node;
};

struct stack_shares {
    struct names texts;
    struct table shares;
};

static void add_share(struct table *shares, struct share added)
{
    struct share *share = table_put(shares, &added);
    share->bytes += added.bytes;
    if (added.bytes > share->largest_bytes) {
        share->largest_bytes = added.bytes;
        share->node = added.node;
    }
}

static int by_bytes(const void *left, const void *right, void *names)
{
    const struct share *a = left, *b = right;
    if (a->bytes != b->bytes)
        return ORDER(b->bytes, a->bytes);
    return strcmp(names_text(names, a->key[0]), names_text(names, b->key[0]));
}

static void sort_shares(struct table *shares, const struct names *names)
{
    table_seal(shares);
    sort(shares->items, shares->count, shares->item_size, by_bytes, (void *)names);
}

/* Frees the shares. */
static struct ranking rank(struct result *result, struct table *shares, const struct names *names,
                           size_t kept)
{
    struct ranking ranking = {0};
    uint64_t rest = 0;
    sort_shares(shares, names);
    for (size_t i = 0; i < shares->count; i++) {
        const struct share *share = table_at(shares, i);
        if (i < kept)
            *array_push(HEAP_ANALYSIS, &ranking.rows) = (struct named_bytes){
                result_keep(result, names_text(names, share->key[0])), share->bytes};
        else
            rest += share->bytes;
    }
    if (rest)
        *array_push(HEAP_ANALYSIS, &ranking.rows) = (struct named_bytes){"(smaller ones)", rest};
    table_free(shares);
    return ranking;
}

static void list_site(struct result *result, struct profile *profile, const struct call_tree *tree,
                      const struct share *site)
{
    struct path callers = {""};
    uint32_t node = call_tree_node(tree, site->node)->parent;
    for (size_t i = 0; i < CALLERS_SHOWN && node != NO_NODE;
         i++, node = call_tree_node(tree, node)->parent)
        callers =
            path_of("%s%s%.200s", callers.text, i ? " < " : "", call_tree_function(tree, node));
    const struct frame *frame = call_tree_frame(tree, site->node);
    result_list(result, &profile->sites,
                (struct listed_row){
                    {call_tree_function(tree, site->node),
                     frame->file ? names_text(&tree->names, frame->file) : NULL, callers.text},
                    {frame->file && frame->line ? (double)frame->line : UNKNOWN_NUMBER,
                     (double)site->bytes}});
}

static void add_stack(const char *stack, uint64_t amount, void *context)
{
    struct stack_shares *stacks = context;
    add_share(&stacks->shares, (struct share){{names_add(&stacks->texts, stack)}, .bytes = amount});
}

void profile_summarize(struct result *result, struct profile *profile, const struct call_tree *tree,
                       const struct words *wrappers)
{
    struct table functions = TABLE_OF(HEAP_ANALYSIS, struct share, bytes), callers = functions,
                 sites = functions;
    struct stack_shares stacks = {names_new(HEAP_ANALYSIS), functions};
    for (uint32_t leaf = 0; leaf < tree->nodes.count; leaf++) {
        uint64_t bytes = call_tree_amount(tree, leaf);
        if (!bytes)
            continue;
        uint32_t node = wrappers_skip(tree, leaf, wrappers);
        const struct frame *frame = call_tree_frame(tree, node);
        add_share(&functions,
                  (struct share){{call_tree_frame(tree, leaf)->function}, .bytes = bytes});
        add_share(&callers, (struct share){{frame->function}, .bytes = bytes});
        add_share(&sites,
                  (struct share){{frame->function, frame->file, frame->line}, bytes, .node = node});
    }
    folded_visit(tree, add_stack, &stacks);
    profile->total_bytes = call_tree_total(tree);
    profile->functions = rank(result, &functions, &tree->names, NAMES_KEPT);
    profile->callers = rank(result, &callers, &tree->names, NAMES_KEPT);
    profile->stacks = rank(result, &stacks.shares, &stacks.texts, STACKS_KEPT);
    names_free(&stacks.texts);
    sort_shares(&sites, &tree->names);
    for (size_t i = 0; i < MIN(sites.count, SITES_KEPT); i++)
        list_site(result, profile, tree, table_at(&sites, i));
    table_free(&sites);
}
