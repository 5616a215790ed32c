#include "profile/profile_summary.h"

#include "base/path.h"
#include "base/sort.h"
#include "profile/raw_profile.h"
#include "stacks/folded.h"

enum {
    NAMES_KEPT = 1000,
    STACKS_KEPT = 200,
    CHAIN_DEPTH = 24,
    CHAIN_SHARE = 500 /* among many stacks, a chain needs this fraction of the bytes */
};

struct share {
    uint64_t name, bytes;
};

/* Stacks turned round: a call, then the call that led to it, and so on. */
struct link {
    uint32_t callee; /* a link, or NO_NODE */
    uint32_t frame;
    uint64_t bytes, own_bytes; /* the second are those in no longer chain that is kept */
};

struct stack_shares {
    struct names texts;
    struct table shares;
};

static void add_share(struct table *shares, uint64_t name, uint64_t bytes)
{
    ((struct share *)table_put(shares, &name))->bytes += bytes;
}

static int by_bytes(const void *left, const void *right, void *names)
{
    const struct share *a = left, *b = right;
    if (a->bytes != b->bytes)
        return ORDER(b->bytes, a->bytes);
    return strcmp(names_text(names, (uint32_t)a->name), names_text(names, (uint32_t)b->name));
}

/* Frees the shares. */
static struct ranking rank(struct result *result, struct table *shares, const struct names *names,
                           size_t kept)
{
    struct ranking ranking = {0};
    uint64_t rest = 0;
    table_seal(shares);
    sort(shares->items, shares->count, shares->item_size, by_bytes, (void *)names);
    for (size_t i = 0; i < shares->count; i++) {
        const struct share *share = table_at(shares, i);
        if (i < kept)
            *array_push(HEAP_ANALYSIS, &ranking.rows) = (struct named_bytes){
                result_keep(result, names_text(names, (uint32_t)share->name)), share->bytes};
        else
            rest += share->bytes;
    }
    if (rest)
        *array_push(HEAP_ANALYSIS, &ranking.rows) = (struct named_bytes){SMALLER_ONES, rest};
    table_free(shares);
    return ranking;
}

static void add_chain(struct table *links, const struct call_tree *tree, uint32_t node,
                      uint64_t bytes)
{
    uint32_t callee = NO_NODE;
    for (size_t depth = 0; depth < CHAIN_DEPTH && node != NO_NODE; depth++) {
        struct link *link =
            table_put(links, &(struct link){callee, call_tree_node(tree, node)->frame});
        link->bytes += bytes;
        callee = table_position(links, link);
        node = call_tree_node(tree, node)->parent;
    }
}

static struct path place_of(const struct call_tree *tree, const struct frame *frame)
{
    return frame->file && frame->line
               ? path_of("%.60s:%u", base_name(names_text(&tree->names, frame->file)),
                         (unsigned)frame->line)
               : path_of("?");
}

static void list_site(struct result *result, struct profile *profile, const struct call_tree *tree,
                      const struct table *links, const struct link *last)
{
    struct path callers = {""}, places = {""};
    const struct link *link = last;
    for (; link->callee != NO_NODE; link = table_at(links, link->callee)) {
        const struct frame *frame = table_at(&tree->frames, link->frame);
        const char *joint = link == last ? "" : " < ";
        callers =
            path_of("%.160s%s%s", names_text(&tree->names, frame->function), joint, callers.text);
        places = path_of("%s%s%s", place_of(tree, frame).text, joint, places.text);
    }
    const struct frame *frame = table_at(&tree->frames, link->frame);
    result_list(
        result, &profile->sites,
        (struct listed_row){{names_text(&tree->names, frame->function),
                             frame->file ? names_text(&tree->names, frame->file) : NULL,
                             callers.text, places.text},
                            {frame->file && frame->line ? (double)frame->line : UNKNOWN_NUMBER,
                             (double)last->own_bytes}});
}

static int by_site_bytes(const void *left, const void *right, void *context)
{
    (void)context;
    const struct listed_row *a = left, *b = right;
    if (a->numbers[1] != b->numbers[1])
        return ORDER(b->numbers[1], a->numbers[1]);
    int order = strcmp(a->texts[0], b->texts[0]);
    return order ? order : strcmp(a->texts[2], b->texts[2]);
}

/* Each byte goes to the longest chain of its stack that has `least_bytes`. Frees the links. */
static void list_sites(struct result *result, struct profile *profile, const struct call_tree *tree,
                       struct table *links, uint64_t least_bytes)
{
    uint64_t rest = profile->total_bytes;
    for (size_t i = 0; i < links->count; i++) {
        struct link *link = table_at(links, i);
        if (link->bytes < least_bytes)
            continue;
        link->own_bytes = link->bytes;
        *(link->callee == NO_NODE ? &rest
                                  : &((struct link *)table_at(links, link->callee))->own_bytes) -=
            link->bytes;
    }
    for (size_t i = 0; i < links->count; i++)
        if (((const struct link *)table_at(links, i))->own_bytes)
            list_site(result, profile, tree, links, table_at(links, i));
    sort(profile->sites.rows.items, profile->sites.rows.count, sizeof(struct listed_row),
         by_site_bytes, NULL);
    if (rest)
        result_list(
            result, &profile->sites,
            (struct listed_row){{SMALLER_ONES, NULL, "", ""}, {UNKNOWN_NUMBER, (double)rest}});
    table_free(links);
}

static void add_stack(const char *stack, uint64_t amount, void *context)
{
    struct stack_shares *stacks = context;
    add_share(&stacks->shares, names_add(&stacks->texts, stack), amount);
}

static struct ranking rank_callers(struct result *result, const struct call_tree *tree, size_t type,
                                   struct wrappers *wrappers)
{
    struct table callers = TABLE_OF(HEAP_ANALYSIS, struct share, bytes);
    for (uint32_t leaf = 0; leaf < tree->nodes.count; leaf++) {
        uint64_t bytes = call_tree_amounts(tree, leaf)[type];
        if (bytes)
            add_share(&callers,
                      call_tree_frame(tree, wrappers_skip(wrappers, tree, leaf))->function, bytes);
    }
    return rank(result, &callers, &tree->names, NAMES_KEPT);
}

void profile_summarize_stacks(struct result *result, struct profile *profile,
                              const struct call_tree *tree)
{
    struct stack_shares stacks = {names_new(HEAP_ANALYSIS),
                                  TABLE_OF(HEAP_ANALYSIS, struct share, bytes)};
    folded_visit(tree, add_stack, &stacks);
    profile->total_bytes = call_tree_total(tree);
    profile->stacks = rank(result, &stacks.shares, &stacks.texts, STACKS_KEPT);
    names_free(&stacks.texts);
}

void profile_summarize(struct result *result, struct profile *profile, const struct call_tree *tree,
                       struct wrappers *wrappers)
{
    struct table functions = TABLE_OF(HEAP_ANALYSIS, struct share, bytes);
    struct table links = TABLE_OF(HEAP_ANALYSIS, struct link, bytes);
    size_t count = 0;
    for (uint32_t leaf = 0; leaf < tree->nodes.count; leaf++) {
        uint64_t bytes = call_tree_amount(tree, leaf);
        if (!bytes)
            continue;
        uint32_t node = wrappers_skip(wrappers, tree, leaf);
        add_share(&functions, call_tree_frame(tree, leaf)->function, bytes);
        add_chain(&links, tree, node, bytes);
        count++;
    }
    profile_summarize_stacks(result, profile, tree);
    profile->functions = rank(result, &functions, &tree->names, NAMES_KEPT);
    profile->callers = rank_callers(result, tree, tree->main_type, wrappers);
    list_sites(result, profile, tree, &links,
               count > STACKS_KEPT ? profile->total_bytes / CHAIN_SHARE : 0);
}

void profile_summarize_pages(struct result *result, struct profile *profile,
                             const struct call_tree *tree, const struct call_tree *data,
                             struct wrappers *wrappers)
{
    profile->has_pages = true;
    profile->copied_by = rank_callers(result, tree, COPIED_BY - INUSE_SPACE, wrappers);
    profile->copied_from = rank_callers(result, tree, COPIED_FROM - INUSE_SPACE, wrappers);
    struct wrappers of_data = wrappers_new(wrappers->more, false);
    profile->data_symbols = rank_callers(result, data, 0, &of_data);
    wrappers_free(&of_data);
}
