#include "report/inclusive.h"

#include "base/sort.h"

struct ranking {
    const struct sample_tree *samples;
    bool counts_callees;
};

/* Where a row goes. */
struct sort_position {
    uint32_t attr;
    uint64_t amount; /* of the tree's last type */
};

static bool is_shown(const struct sample_tree *samples, const struct frame *frame)
{
    const struct filter *filter = &samples->options.report.filter;
    return (!filter->dsos.list.count ||
            filter_passes_dso(filter, sample_tree_dso(samples, frame))) &&
           filter_passes_symbol(
               filter, frame->function ? names_text(&samples->tree.names, frame->function) : NULL);
}

static int compare_positions(struct sort_position a, struct sort_position b)
{
    return a.attr != b.attr ? ORDER(a.attr, b.attr) : ORDER(b.amount, a.amount);
}

static struct sort_position tree_row_position(const struct sample_tree *samples,
                                              const struct tree_row *row)
{
    return (struct sort_position){
        sample_tree_root(samples, call_tree_node(&samples->tree, row->root)->frame)->attr,
        row->rank};
}

static inline struct sort_position rare_row_position(const struct ranking *ranking,
                                                     const struct rare_row *row)
{
    const struct sample_tree *samples = ranking->samples;
    return (struct sort_position){sample_tree_root(samples, row->root)->attr,
                                  !samples->period          ? row->periods[ranking->counts_callees]
                                  : ranking->counts_callees ? row->inclusive
                                                            : row->own};
}

static int by_tree_row_position(const void *left, const void *right, void *samples)
{
    const struct tree_row *a = left, *b = right;
    int order = compare_positions(tree_row_position(samples, a), tree_row_position(samples, b));
    return order ? order : ORDER(a->first_node, b->first_node);
}

static int by_rare_row_position(const void *left, const void *right, void *ranking)
{
    const struct rare_row *a = left, *b = right;
    int order = compare_positions(rare_row_position(ranking, a), rare_row_position(ranking, b));
    return order ? order : ORDER(b->own, a->own);
}

static void rank_tree_rows(struct tree_rows *rows, const struct ranking *ranking)
{
    const struct sample_tree *samples = ranking->samples;
    size_t kept = 0;
    array_for_each(struct tree_row, row, &rows->rows) {
        const struct frame *frame = call_tree_frame(&samples->tree, row->first_node);
        if (!ranking->counts_callees)
            row->rank = samples->period ? row->own : tree_row_own(rows, row, 1);
        if ((ranking->counts_callees ? row->inclusive : row->own) && is_shown(samples, frame) &&
            !(report_is_by_frame(&samples->options.report) && frame->kind == FRAME_RARE))
            rows->rows.items[kept++] = *row;
    }
    rows->rows.count = kept;
    sort(rows->rows.items, kept, sizeof *rows->rows.items, by_tree_row_position, (void *)samples);
}

static struct frame rare_frame(const struct rare_row *row)
{
    return unnamed_frame(row->module, row->address);
}

/* Returns how many are kept. */
static size_t rank_rare_rows(struct table *rows, struct ranking *ranking)
{
    size_t kept = 0;
    for (size_t i = 0; i < rows->count; i++) {
        const struct rare_row *row = table_at(rows, i);
        struct frame frame = rare_frame(row);
        if ((ranking->counts_callees || row->own) && is_shown(ranking->samples, &frame))
            memmove(table_at(rows, kept++), row, rows->item_size);
    }
    sort(rows->items, kept, rows->item_size, by_rare_row_position, ranking);
    return kept;
}

struct inclusive inclusive_new(struct sample_tree *samples, bool counts_callees)
{
    const bool *by = samples->options.report.by;
    struct ranking ranking = {samples, counts_callees};
    struct inclusive inclusive = {
        samples,
        tree_rows_new(&samples->tree, report_is_by_frame(&samples->options.report) ? ROWS_BY_FRAME
                                      : by[SORT_DSO]                               ? ROWS_BY_MODULE
                                                                                   : ROWS_BY_ROOT),
        rank_rare_rows(&samples->rare.rows, &ranking),
        {0}};
    rank_tree_rows(&inclusive.rows, &ranking);
    size_t rare_before = 0, position = 0;
    array_for_each(const struct tree_row, row, &inclusive.rows.rows) {
        for (; rare_before < inclusive.rare_count &&
               compare_positions(
                   rare_row_position(&ranking, table_at(&samples->rare.rows, rare_before)),
                   tree_row_position(samples, row)) < 0;
             rare_before++)
            position++;
        *array_push(HEAP_ANALYSIS, &inclusive.positions) = position++;
    }
    return inclusive;
}

void inclusive_free(struct inclusive *inclusive)
{
    tree_rows_free(&inclusive->rows);
    array_free(HEAP_ANALYSIS, &inclusive->positions);
}

/* The tree's row at a position; or NULL, and the index of the rare row there. */
static const struct tree_row *find_row(const struct inclusive *inclusive, size_t position,
                                       size_t *rare)
{
    struct keys all = {inclusive->positions.items, inclusive->positions.count, sizeof(uint64_t)};
    /* Most rows come after the tree's last. */
    bool is_past = !all.count || keys_at(&all, all.count - 1) < position;
    size_t before = is_past ? all.count : keys_below(&all, position);
    *rare = position - before;
    return !is_past && keys_at(&all, before) == position ? &inclusive->rows.rows.items[before]
                                                         : NULL;
}

const struct tree_row *inclusive_tree_row(const struct inclusive *inclusive, size_t position)
{
    return find_row(inclusive, position, &(size_t){0});
}

static struct row row_of(const struct sample_tree *samples, uint32_t root_frame,
                         const struct frame *frame, uint32_t own, uint32_t inclusive)
{
    const struct stack_root *root = sample_tree_root(samples, root_frame);
    const struct names *names = &samples->tree.names;
    const struct dso *dso = sample_tree_dso(samples, frame);
    bool in_kernel = dso ? dso->kind >= DSO_KERNEL : frame->address >> 48 == 0xffff;
    return (struct row){
        .attr = root->attr,
        .samples = own,
        .period = own * samples->period,
        .inclusive = {inclusive, inclusive * samples->period},
        .comm = names_text(names, root->comm),
        .dso = dso ? dso->short_name : UNKNOWN_NAME,
        .pid = root->pid,
        .tid = root->tid,
        .cpu = root->cpu,
        .mode = in_kernel ? CPUMODE_KERNEL : CPUMODE_USER,
        .symbol = frame->function ? names_text(names, frame->function) : NULL,
        .address = frame->address,
        .source_line = frame->file ? names_text(names, frame->file) : NULL,
    };
}

static struct row rare_row_at(const struct sample_tree *samples, size_t position)
{
    const struct rare_row *rare = table_at(&samples->rare.rows, position);
    struct frame frame = rare_frame(rare);
    struct row row = row_of(samples, rare->root, &frame, rare->own, rare->inclusive);
    if (!samples->period) {
        row.period = rare->periods[0];
        row.inclusive.period = rare->periods[1];
    }
    return row;
}

struct row inclusive_row(const struct inclusive *inclusive, size_t position)
{
    const struct sample_tree *samples = inclusive->samples;
    size_t rare;
    const struct tree_row *found = find_row(inclusive, position, &rare);
    if (!found)
        return rare_row_at(samples, rare);
    struct row row =
        row_of(samples, call_tree_node(&samples->tree, found->root)->frame,
               call_tree_frame(&samples->tree, found->first_node), found->own, found->inclusive);
    if (!samples->period) {
        row.period = tree_row_own(&inclusive->rows, found, 1);
        row.inclusive.period = tree_row_inclusive(&inclusive->rows, found, 1);
    }
    return row;
}
