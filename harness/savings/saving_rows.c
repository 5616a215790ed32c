#include "savings/saving_rows.h"

#include "base/path.h"
#include "base/sort.h"
#include "savings/estimates.h"
#include "stacks/wrappers.h"

#include <math.h>

#define LEAST_ROW_BYTES (16 * KIB) /* less is within the footprint's own noise */

enum {
    LEAST_ROW_SHARE = 1000 /* of the footprint */
};

static const struct {
    const char *name, *heading;
} kinds[SAVING_KINDS] = {[SAVING_DUPLICATES] = {"duplicates", "[duplicates]"},
                         [SAVING_CONSTANT_FIELDS] = {"constant_fields", "[constant_fields]"},
                         [SAVING_NEVER_WRITTEN] = {"never_written", "[never_written]"},
                         [SAVING_OVERHEAD] = {"overhead", "[overhead]"},
                         [SAVING_FREE] = {"free", "[free]"},
                         [SAVING_SAME_PAGES] = {"same_pages", "[same_pages]"}};

static const struct amount_type savable_space = {"savable_space", "bytes"};

/* Where an owner's stack leaves the wrappers. */
struct site {
    uint32_t node;
    uint32_t calls; /* the frames up to there that were not inlined */
    uint64_t chain; /* a hash of all frames up to there */
};

/* One line may allocate several types, as through a container. Their chains tell them apart. */
struct chained_class {
    uint64_t chain;
    uint32_t owner; /* one of its own */
    struct block_class class;
    double bytes[SAVING_KINDS];
};

struct row {
    uint32_t kind, function, file, line, is_label;
    uint32_t is_returnable; /* free memory that a trim gives back, which has a row of its own */
    uint32_t processes;
    double bytes;
    uint64_t copied_bytes;
    const struct chained_class *largest; /* which gives the evidence; or NULL */
};

struct stack_saving {
    uint32_t row, owner;
    double bytes;
};

struct lister {
    const struct saving_sources *sources;
    struct raw_profile *profile;
    struct named_profile named;
    ARRAY(struct site) sites; /* by owner */
    struct table classes, rows, stacks;
};

static const struct owner *owner_at(const struct lister *lister, size_t number)
{
    return lister->sources->survey->owners.list.items[number];
}

static struct site site_of(const struct call_tree *tree, struct wrappers *wrappers, uint32_t leaf,
                           const struct owner *owner)
{
    struct site site = {wrappers_skip(wrappers, tree, leaf), 1};
    for (uint32_t node = leaf;; node = call_tree_node(tree, node)->parent) {
        site.chain = hash_mix(site.chain + 1, call_tree_node(tree, node)->frame);
        /* Without lines, only their addresses tell a function's calls apart. */
        if (!call_tree_frame(tree, node)->file && site.calls <= owner->depth)
            site.chain = hash_mix(site.chain, owner->frames[site.calls - 1]);
        if (node == site.node)
            return site;
        site.calls += call_tree_frame(tree, node)->kind != FRAME_INLINED;
    }
}

static void find_sites(struct lister *lister)
{
    const struct saving_sources *sources = lister->sources;
    raw_profile_restart_with(lister->profile, &savable_space, 1);
    holder_watch_list_modules(sources->holders, lister->profile);
    for (size_t i = 1; i < sources->survey->owners.list.count; i++) {
        const struct owner *owner = owner_at(lister, i);
        raw_profile_add_stack(lister->profile, owner->root, owner->frames,
                              owner->depth)[INUSE_SPACE] = 1;
    }
    lister->named = namer_name(sources->namer, lister->profile, sources->root);
    struct wrappers wrappers = wrappers_new(sources->wrappers, false);
    *array_push(HEAP_ANALYSIS, &lister->sites) = (struct site){0};
    for (size_t i = 0; i < lister->named.leaves.count; i++)
        *array_push(HEAP_ANALYSIS, &lister->sites) = site_of(
            &lister->named.tree, &wrappers, lister->named.leaves.items[i], owner_at(lister, i + 1));
    wrappers_free(&wrappers);
}

static struct chained_class *class_of(struct lister *lister, const struct group *group)
{
    struct chained_class *class =
        table_put(&lister->classes, &lister->sites.items[group->owner].chain);
    class->owner = group->owner;
    return class;
}

static double least_row_bytes(const struct lister *lister)
{
    return (double)MAX(LEAST_ROW_BYTES, lister->sources->survey->footprint_bytes / LEAST_ROW_SHARE);
}

/* The site's caller is asked too, since a function that allocates often returns void *. */
static void find_type(const struct lister *lister, struct chained_class *chained)
{
    const struct owner *owner = owner_at(lister, chained->owner);
    struct block_class *class = &chained->class;
    for (size_t i = 0; i < MIN(owner->depth, lister->sites.items[chained->owner].calls + 1); i++) {
        uint64_t address;
        struct source_lines *lines =
            namer_lines_at(lister->sources->namer, lister->profile, owner->frames[i], &address);
        if (lines && block_type_find(&class->type, lines, address, class->least_size))
            break;
    }
    if (class->least_size != class->most_size && !class->type.ends_in_array)
        block_type_free(&class->type);
}

static void decide_classes(struct lister *lister)
{
    const struct survey *survey = lister->sources->survey;
    for (uint32_t i = 0; i < survey->groups.count; i++) {
        const struct group *group = survey_group_at(survey, i);
        if (group->blocks)
            block_class_add(&class_of(lister, group)->class, group, survey_shape_of(survey, group));
    }
    for (size_t i = 0; i < lister->classes.count; i++) {
        struct chained_class *chained = table_at(&lister->classes, i);
        if (block_class_has_records(&chained->class) &&
            (double)chained->class.all_bytes >= least_row_bytes(lister))
            find_type(lister, chained);
        block_class_decide(&chained->class);
    }
}

/* It lasts until the next call. */
static struct row *add_saving(struct lister *lister, enum saving_kind kind, uint32_t owner,
                              double bytes, bool is_returnable)
{
    const struct frame *frame =
        call_tree_frame(&lister->named.tree, lister->sites.items[owner].node);
    struct row *row = table_put(&lister->rows, &(struct row){kind, frame->function, frame->file,
                                                             frame->file ? frame->line : 0,
                                                             !frame->module, is_returnable});
    struct stack_saving *stack = table_put(
        &lister->stacks, &(struct stack_saving){table_position(&lister->rows, row), owner});
    stack->bytes += bytes;
    row->bytes += bytes;
    return row;
}

static void add_group(struct lister *lister, const struct group *group)
{
    struct chained_class *chained = class_of(lister, group);
    double bytes[SAVING_KINDS] = {0};
    block_class_estimate(&chained->class, group, lister->sources->layout, bytes);
    for (enum saving_kind kind = 0; kind < SAVING_KINDS; kind++) {
        if (bytes[kind] <= 0)
            continue;
        struct row *row = add_saving(lister, kind, group->owner, bytes[kind], false);
        chained->bytes[kind] += bytes[kind];
        if (!row->largest || chained->bytes[kind] > row->largest->bytes[kind])
            row->largest = chained;
    }
}

static void add_pages(struct lister *lister, const struct page_savings *pages)
{
    if (pages->returnable_bytes)
        add_saving(lister, SAVING_FREE, pages->owner, (double)pages->returnable_bytes, true);
    if (pages->free_bytes > pages->returnable_bytes)
        add_saving(lister, SAVING_FREE, pages->owner,
                   (double)(pages->free_bytes - pages->returnable_bytes), false);
    if (pages->same_bytes) {
        struct row *row =
            add_saving(lister, SAVING_SAME_PAGES, pages->owner, (double)pages->same_bytes, false);
        row->copied_bytes += pages->copied_bytes;
        row->processes = MAX(row->processes, pages->processes);
    }
}

static void add_constants(struct result *result, struct saving_row *row,
                          const struct block_class *class)
{
    row->constant_bytes = class->constant_bytes;
    row->are_zero = answer_of(class->are_zero);
    array_for_each(const struct block_field, field, &class->constants)
        *array_push(HEAP_ANALYSIS, &row->fields) =
            (struct saving_field){result_keep(result, field->name), field->offset, field->size};
}

static void add_evidence(const struct lister *lister, struct result *result, struct saving_row *row,
                         enum saving_kind kind, const struct block_class *class)
{
    row->type = result_keep(result, class->type.name);
    row->blocks = class->blocks - class->repeats;
    row->least_block_bytes = class->least_size;
    row->most_block_bytes = class->most_size;
    if (kind == SAVING_DUPLICATES) {
        row->blocks = class->blocks;
        row->repeats = class->repeats;
        row->indirect_repeats = MIN(class->indirect_repeats, class->repeats);
        row->followed = class->later_copies.followed;
        row->written = class->later_copies.written;
    } else if (kind == SAVING_CONSTANT_FIELDS) {
        add_constants(result, row, class);
    } else if (kind == SAVING_NEVER_WRITTEN) {
        row->blocks = class->tailed;
        row->tail_bytes = class->tail_bytes / class->tailed;
        row->followed = class->later_tails.followed;
        row->written = class->later_tails.written;
    } else {
        row->fitting_bytes = block_class_fitting_size(class, lister->sources->layout);
    }
}

static void list_row(const struct lister *lister, struct result *result, const struct row *row)
{
    const struct names *names = &lister->named.tree.names;
    struct saving_row *listed = array_push(HEAP_ANALYSIS, &result->savings.rows);
    *listed = (struct saving_row){kinds[row->kind].name,
                                  .line = row->line,
                                  .bytes = (uint64_t)llround(row->bytes),
                                  .returnable_bytes =
                                      row->is_returnable ? (uint64_t)llround(row->bytes) : 0,
                                  .copied_bytes = row->copied_bytes,
                                  .processes = row->processes};
    *(row->is_label ? &listed->mapping : &listed->function) =
        result_keep(result, names_text(names, row->function));
    listed->file = row->file ? result_keep(result, names_text(names, row->file)) : NULL;
    if (row->largest)
        add_evidence(lister, result, listed, row->kind, &row->largest->class);
}

static int largest_first(const void *left, const void *right, void *context)
{
    (void)context;
    const struct saving_row *a = left, *b = right;
    return a->bytes != b->bytes ? ORDER(b->bytes, a->bytes) : ORDER(a->line, b->line);
}

static void write_profile(const struct lister *lister)
{
    struct raw_profile *profile = lister->profile;
    profile->stacks.count = profile->addresses.count = 0;
    for (size_t i = 0; i < lister->stacks.count; i++) {
        const struct stack_saving *stack = table_at(&lister->stacks, i);
        const struct row *row = table_at(&lister->rows, stack->row);
        const struct owner *owner = owner_at(lister, stack->owner);
        if (row->bytes < least_row_bytes(lister))
            continue;
        raw_profile_add_stack(profile, owner->root, owner->frames, owner->depth)[INUSE_SPACE] =
            (uint64_t)llround(stack->bytes);
        profile->stacks.items[profile->stacks.count - 1].heading = kinds[row->kind].heading;
    }
}

static void lister_free(struct lister *lister)
{
    for (size_t i = 0; i < lister->classes.count; i++)
        block_class_free(&((struct chained_class *)table_at(&lister->classes, i))->class);
    named_profile_free(&lister->named);
    array_free(HEAP_ANALYSIS, &lister->sites);
    table_free(&lister->classes);
    table_free(&lister->rows);
    table_free(&lister->stacks);
}

void saving_rows_list(struct result *result, const struct saving_sources *sources,
                      struct raw_profile *profile)
{
    const struct survey *survey = sources->survey;
    struct savings *savings = &result->savings;
    struct lister lister = {sources, profile,
                            .classes = TABLE_OF(HEAP_ANALYSIS, struct chained_class, owner),
                            TABLE_OF(HEAP_ANALYSIS, struct row, processes),
                            TABLE_OF(HEAP_ANALYSIS, struct stack_saving, bytes)};
    find_sites(&lister);
    decide_classes(&lister);
    for (uint32_t i = 0; i < survey->groups.count; i++)
        if (survey_group_at(survey, i)->blocks)
            add_group(&lister, survey_group_at(survey, i));
    for (size_t i = 0; i < survey->pages.count; i++)
        add_pages(&lister, table_at(&survey->pages, i));
    for (size_t i = 0; i < lister.rows.count; i++) {
        const struct row *row = table_at(&lister.rows, i);
        if (row->bytes >= least_row_bytes(&lister))
            list_row(&lister, result, row);
    }
    sort(savings->rows.items, savings->rows.count, sizeof(struct saving_row), largest_first, NULL);
    savings->footprint_bytes = survey->footprint_bytes;
    savings->heap_bytes = survey->heap_bytes;
    savings->opaque_bytes = survey->opaque_bytes;
    const struct words *unnamed = &lister.named.unnamed;
    for (size_t i = 0; i < unnamed->list.count; i += 2)
        result_define(result, &savings->unnamed, base_name(unnamed->list.items[i]),
                      unnamed->list.items[i + 1]);
    write_profile(&lister);
    lister_free(&lister);
}
