#include "analysis/inclusive.h"

#include "base/sort.h"

static bool is_shown(const struct sample_tree *samples, const struct tree_row *row)
{
    const struct filter *filter = &samples->options.report.filter;
    const struct frame *frame = call_tree_frame(&samples->tree, row->first_node);
    return (!filter->dsos.list.count ||
            filter_passes_dso(filter, sample_tree_dso(samples, frame))) &&
           filter_passes_symbol(
               filter, frame->function ? names_text(&samples->tree.names, frame->function) : NULL);
}

static size_t attr_of(const void *row, void *samples)
{
    return sample_tree_root(samples, ((const struct tree_row *)row)->root)->attr;
}

/* Most rows tie, at one sample; a second sort by key orders those far faster than comparisons. */
static void rank_one_event(struct tree_row *rows, size_t count)
{
    sort_by_key(rows, count, sizeof *rows, NULL);
    for (size_t first = 0, end = 0; first < count; first = end) {
        for (uint64_t rank = rows[first].rank; end < count && rows[end].rank == rank; end++)
            rows[end].rank = rows[end].first_node;
        sort_by_key(rows + first, end - first, sizeof *rows, NULL);
    }
}

struct inclusive inclusive_new(struct sample_tree *samples, bool counts_callees)
{
    const bool *by = samples->options.report.by;
    struct inclusive inclusive = {samples,
                                  tree_rows_new(&samples->tree, by[SORT_SYM]   ? ROWS_BY_FRAME
                                                                : by[SORT_DSO] ? ROWS_BY_MODULE
                                                                               : ROWS_BY_ROOT)};
    struct tree_rows *rows = &inclusive.rows;
    size_t kept = 0, events = samples->totals.count;
    array_for_each(struct tree_row, row, &rows->rows) {
        row->rank = ~(counts_callees    ? row->rank
                      : samples->period ? row->own
                                        : tree_row_own(rows, row, 1));
        if ((counts_callees ? row->inclusive : row->own) && is_shown(samples, row))
            rows->rows.items[kept++] = *row;
    }
    rows->rows.count = kept;
    if (!kept)
        return inclusive;
    size_t *ends = heap_alloc(HEAP_ANALYSIS, 2 * events * sizeof *ends);
    sort_into_buckets(rows->rows.items, kept, sizeof(struct tree_row), ends, events, attr_of,
                      samples);
    for (size_t event = 0, first = 0; event < events; first = ends[event++])
        rank_one_event(rows->rows.items + first, ends[event] - first);
    heap_free(HEAP_ANALYSIS, ends, 2 * events * sizeof *ends);
    return inclusive;
}

struct row inclusive_row(const struct inclusive *inclusive, size_t position)
{
    const struct sample_tree *samples = inclusive->samples;
    const struct tree_rows *rows = &inclusive->rows;
    const struct tree_row *found = &rows->rows.items[position];
    const struct stack_root *root = sample_tree_root(samples, found->root);
    const struct frame *frame = call_tree_frame(&samples->tree, found->first_node);
    const struct names *names = &samples->tree.names;
    const struct dso *dso = sample_tree_dso(samples, frame);
    bool in_kernel = dso ? dso->kind >= DSO_KERNEL : frame->address >> 48 == 0xffff;
    struct row row = {
        .attr = root->attr,
        .samples = found->own,
        .inclusive.samples = found->inclusive,
        .comm = names_text(names, root->comm),
        .dso = dso ? dso->short_name : UNKNOWN_NAME,
        .pid = root->pid,
        .tid = root->tid,
        .cpu = root->cpu,
        .mode = in_kernel ? CPUMODE_KERNEL : CPUMODE_USER,
        .symbol = frame->function ? names_text(names, frame->function) : NULL,
        .address = frame_shown_address(frame),
    };
    row.period = samples->period ? row.samples * samples->period : tree_row_own(rows, found, 1);
    row.inclusive.period = samples->period ? row.inclusive.samples * samples->period
                                           : tree_row_inclusive(rows, found, 1);
    return row;
}
