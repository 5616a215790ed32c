#include "report/histogram.h"

#include "base/background.h"
#include "base/sort.h"
#include "report/source_line.h"

enum {
    RECENT_GROUPS = 1024,
    BATCH_CELLS = 8192
};

#define HIDDEN UINT32_MAX
#define NAMED (1U << 31)

/* Everything about a sample but its address. While counting, `comm` is a comm log entry and
 * `dso` an index; in the finished rows both are name ids. */
struct group_key {
    uint32_t attr;
    uint32_t comm, dso;
    uint32_t source_line; /* a name, once the counting is over */
    int32_t pid, tid, cpu;
    uint16_t mode;
    uint16_t has_symbol;
};

struct group {
    struct group_key key;
    uint32_t row_group[2]; /* where its cells go in the end, by has_symbol */
};

/* Cells become the rows in place, because they are most of a report's memory. */
struct cell {
    uint64_t place; /* an offset; or, once named, a name id above the symbol's tag */
    uint32_t group; /* with NAMED */
    uint32_t samples;
    uint64_t period;
};

struct cell_batch {
    struct table *cells;
    size_t count;
    struct cell added[BATCH_CELLS];
};

/* Spares most samples the search for their comm and group. */
struct recent_group {
    uint64_t who, what; /* `what` is never 0 */
    uint32_t group;
};

struct histogram {
    struct report_options options;
    struct names names;
    struct comm_log comms;
    struct table groups, row_groups, cells;
    struct recent_group recent[RECENT_GROUPS];
    /* One batch fills while a second thread adds the other to the cells. */
    struct cell_batch batches[2], *filling;
    struct background counter;
    ARRAY(struct event_total) totals;
    uint64_t samples;
    bool is_by_task; /* or by CPU: so threads of one name are not all alike */
    const struct replay *replay;
};

static void start(struct histogram *histogram, const struct report_options *options)
{
    histogram->options = *options;
    histogram->is_by_task = options->by[SORT_PID] || options->by[SORT_TID] ||
                            options->by[SORT_CPU] || options->filter.pids.list.count ||
                            options->filter.tids.list.count;
    histogram->names = names_new(HEAP_ANALYSIS);
    histogram->comms = comm_log_new(&histogram->names);
    histogram->groups = histogram->row_groups = TABLE_OF(HEAP_ANALYSIS, struct group, row_group);
    histogram->cells = TABLE_OF(HEAP_ANALYSIS, struct cell, samples);
    histogram->filling = histogram->batches;
    histogram->batches[0].cells = histogram->batches[1].cells = &histogram->cells;
}

struct histogram *histogram_new(const struct report_options *options)
{
    struct histogram *histogram = heap_alloc_zeroed(HEAP_ANALYSIS, sizeof *histogram);
    start(histogram, options);
    return histogram;
}

static void stop(struct histogram *histogram)
{
    background_free(&histogram->counter);
    names_free(&histogram->names);
    comm_log_free(&histogram->comms);
    table_free(&histogram->groups);
    table_free(&histogram->row_groups);
    table_free(&histogram->cells);
    array_free(HEAP_ANALYSIS, &histogram->totals);
}

void histogram_free(struct histogram *histogram)
{
    if (histogram)
        stop(histogram);
    heap_free(HEAP_ANALYSIS, histogram, sizeof *histogram);
}

static void start_over(struct histogram *histogram)
{
    struct report_options options = histogram->options;
    stop(histogram);
    memset(histogram, 0, sizeof *histogram);
    start(histogram, &options);
}

static __attribute__((noinline)) uint32_t find_group(struct histogram *histogram,
                                                     const struct sample *sample)
{
    const struct thread *thread = sample->thread;
    const struct dso *dso = sample->location.dso;
    const bool *by = histogram->options.by;
    struct group_key key = {
        .attr = sample->attr,
        .comm = comm_log_entry(&histogram->comms, thread),
        .dso = image_of(dso),
        .pid = histogram->is_by_task ? thread->pid : 0,
        .tid = histogram->is_by_task ? thread->tid : 0,
        .cpu = by[SORT_CPU] ? sample->cpu : 0,
        .mode = by[SORT_SYM] ? (uint16_t)sample->mode : 0,
    };
    while (histogram->totals.count <= sample->attr)
        *array_push(HEAP_ANALYSIS, &histogram->totals) = (struct event_total){0};
    return table_position(&histogram->groups, table_put(&histogram->groups, &key));
}

static inline uint32_t group_of(struct histogram *histogram, const struct sample *sample)
{
    /* Threads of one name are alike, unless the rows tell them apart. */
    const struct thread *thread = sample->thread;
    const struct dso *dso = sample->location.dso;
    uint64_t who = thread->comm ? thread->comm->digest.low : 0;
    if (!thread->comm || histogram->is_by_task)
        who += hash_mix(hash_mix(thread->serial, (uint64_t)(uint32_t)thread->pid << 32),
                        (uint32_t)sample->cpu);
    uint64_t what =
        (uint64_t)(dso ? dso->index + 1 : 0) << 32 | sample->attr << 4 | sample->mode << 1 | 1;
    struct recent_group *recent = &histogram->recent[hash_mix(who, what) % RECENT_GROUPS];
    if (recent->who != who || recent->what != what)
        *recent = (struct recent_group){who, what, find_group(histogram, sample)};
    return recent->group;
}

static void add_batch(void *context)
{
    const struct cell_batch *batch = context;
    const struct cell *end = batch->added + batch->count;
    for (const struct cell *added = batch->added; added < end;) {
        uint32_t positions[TABLE_BATCH];
        size_t count = MIN(TABLE_BATCH, (size_t)(end - added));
        table_put_all(batch->cells, added, count, positions);
        struct cell *cells = batch->cells->items;
        for (size_t i = 0; i < count; i++, added++) {
            cells[positions[i]].samples += added->samples;
            cells[positions[i]].period += added->period;
        }
    }
}

static void hand_over(struct histogram *histogram)
{
    background_start(&histogram->counter, add_batch, histogram->filling);
    histogram->filling = &histogram->batches[histogram->filling == histogram->batches];
    histogram->filling->count = 0;
}

/* Leaves the cells complete, and to this thread. */
static void finish_counting(struct histogram *histogram)
{
    background_free(&histogram->counter);
    add_batch(histogram->filling);
    histogram->filling->count = 0;
    table_seal(&histogram->cells);
}

static inline struct cell *next_to_count(struct histogram *histogram)
{
    if (histogram->filling->count == BATCH_CELLS)
        hand_over(histogram);
    /* The other thread read this batch last, so its lines are in the other core's cache. */
    struct cell *added = histogram->filling->added;
    size_t position = histogram->filling->count++;
    __builtin_prefetch(&added[(position + TABLE_BATCH) % BATCH_CELLS], 1);
    return &added[position];
}

static inline bool needs_symbols(const struct histogram *histogram)
{
    return histogram->options.by[SORT_SYM] || histogram->options.filter.symbols.list.count;
}

bool histogram_add(struct histogram *histogram, const struct batch *batch, struct error *error)
{
    if (batch->starts_over)
        start_over(histogram);
    if (batch->event->kind == EVENT_COMM)
        comm_log_rename(&histogram->comms, batch->thread);
    histogram->samples += batch->count;
    if (histogram->samples >= UINT32_MAX)
        return fail_input(error, "a report is limited to %s samples",
                          text_count(UINT32_MAX - 1).text);
    batch_for_each(sample, batch) {
        if (!filter_passes_time(&histogram->options.filter, sample->time_ns))
            continue;
        uint32_t group = group_of(histogram, sample);
        struct cell *cell = next_to_count(histogram);
        cell->place = needs_symbols(histogram) || histogram->options.by[SORT_SRCLINE]
                          ? sample->location.offset
                          : 0;
        cell->group = group;
        cell->samples = 1;
        cell->period = sample->period;
    }
    return true;
}

bool histogram_add_all(struct histogram *histogram, struct replay *replay, struct error *error)
{
    for (const struct batch *batch;
         (batch = replay_next(replay, error)) && histogram_add(histogram, batch, error);)
        replay_show_progress(replay, "Counting samples");
    return !error->kind;
}

static const struct dso *dso_of_group(const struct histogram *histogram, const struct group *group)
{
    return replay_dso(histogram->replay, group->key.dso);
}

static uint32_t image_of_cell(const void *item, void *context)
{
    const struct histogram *histogram = context;
    const struct group *group =
        table_at(&histogram->groups, ((const struct cell *)item)->group & ~NAMED);
    return group->row_group[0] == HIDDEN ? NO_IMAGE : group->key.dso;
}

static void name_cell(void *item, uint32_t name, uint32_t tag, void *context)
{
    (void)context;
    struct cell *cell = item;
    cell->place = (uint64_t)name << 32 | tag;
    cell->group |= NAMED;
}

struct line_at {
    uint64_t offset, dso;
    uint32_t name;
};

/* Moves each cell to a group that has its source line too. */
static void regroup_by_line(struct histogram *histogram, struct symbolizer *symbolizer)
{
    struct table lines = TABLE_OF(HEAP_ANALYSIS, struct line_at, name);
    for (size_t i = 0; i < histogram->cells.count; i++) {
        struct cell *cell = table_at(&histogram->cells, i);
        const struct group *group = table_at(&histogram->groups, cell->group);
        const struct dso *dso = dso_of_group(histogram, group);
        struct group_key key = group->key;
        size_t known = lines.count;
        struct line_at *line = table_put(&lines, &(struct line_at){cell->place, key.dso});
        if (lines.count > known) {
            struct source_place places[INLINE_DEPTH_MAX];
            size_t count = symbolizer_places(symbolizer, key.dso, cell->place, places);
            line->name =
                names_add(&histogram->names,
                          source_line_of(symbolizer, key.dso, dso ? dso->short_name : UNKNOWN_NAME,
                                         cell->place, &places[count - 1])
                              .text);
        }
        key.source_line = line->name;
        cell->group = table_position(&histogram->groups, table_put(&histogram->groups, &key));
    }
    table_free(&lines);
}

/* Applies the filters, and drops from the group whatever the rows are not sorted by. */
static void assign_row_groups(struct histogram *histogram, struct group *group)
{
    const struct report_options *options = &histogram->options;
    const struct dso *dso = dso_of_group(histogram, group);
    uint32_t comm = comm_log_name(&histogram->comms, group->key.comm);
    uint32_t dso_name = names_add(&histogram->names, dso ? dso->short_name : UNKNOWN_NAME);
    bool shown = filter_passes_comm(&options->filter, names_text(&histogram->names, comm)) &&
                 filter_passes_dso(&options->filter, dso) &&
                 filter_passes_task(&options->filter, group->key.pid, group->key.tid);

    struct group_key key = group->key;
    key.comm = options->by[SORT_COMM] ? comm : 0;
    key.pid = options->by[SORT_PID] ? key.pid : 0;
    key.tid = options->by[SORT_TID] ? key.tid : 0;
    for (key.has_symbol = 0; key.has_symbol < 2; key.has_symbol++) {
        /* Symbols of different DSOs are different symbols; bare addresses are just numbers. */
        key.dso = options->by[SORT_DSO] || key.has_symbol ? dso_name : 0;
        struct table *rows = &histogram->row_groups;
        group->row_group[key.has_symbol] =
            shown ? table_position(rows, table_put(rows, &key)) : HIDDEN;
    }
}

static const struct group_key *row_key(const struct histogram *histogram, const struct cell *cell)
{
    return table_at(&histogram->row_groups, cell->group & ~NAMED);
}

static int by_place_and_group(const void *left, const void *right, void *context)
{
    (void)context;
    const struct cell *a = left, *b = right;
    return a->place != b->place ? ORDER(a->place, b->place) : ORDER(a->group, b->group);
}

/* Puts a cell's period, inverted, where sort_by_key looks; or puts it back. */
static void swap_keys(struct cell *rows, size_t count)
{
    for (struct cell *row = rows; row < rows + count; row++) {
        uint64_t place = row->place;
        row->place = ~row->period;
        row->period = ~place;
    }
}

static void rank_one_event(struct cell *rows, size_t count)
{
    swap_keys(rows, count);
    sort_by_key(rows, count, sizeof *rows, NULL);
    swap_keys(rows, count);
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && rows[end].period == rows[first].period)
            end++;
        sort_by_key(rows + first, end - first, sizeof *rows, by_place_and_group);
    }
}

static size_t attr_of_row(const void *cell, void *histogram)
{
    return row_key(histogram, cell)->attr;
}

static void rank_rows(struct histogram *histogram)
{
    struct cell *rows = histogram->cells.items;
    size_t events = histogram->totals.count,
           *ends = heap_alloc(HEAP_ANALYSIS, 2 * events * sizeof *ends);
    sort_into_buckets(rows, histogram->cells.count, sizeof *rows, ends, events, attr_of_row,
                      histogram);
    for (size_t event = 0, first = 0; event < events; first = ends[event++])
        rank_one_event(rows + first, ends[event] - first);
    heap_free(HEAP_ANALYSIS, ends, 2 * events * sizeof *ends);
}

size_t histogram_finish(struct histogram *histogram, struct symbolizer *symbolizer)
{
    struct table *cells = &histogram->cells;
    histogram->replay = symbolizer->owner;
    finish_counting(histogram);
    if (histogram->options.by[SORT_SRCLINE])
        regroup_by_line(histogram, symbolizer);
    for (size_t i = 0; i < histogram->groups.count; i++)
        assign_row_groups(histogram, table_at(&histogram->groups, i));
    if (needs_symbols(histogram))
        symbolizer_name_all(
            symbolizer, &(struct lookups){cells->items, cells->count, cells->item_size,
                                          replay_count_dsos(histogram->replay), &histogram->names,
                                          histogram, image_of_cell, name_cell});

    const struct cell *counted = cells->items;
    for (size_t i = 0, total = table_reopen(cells); i < total; i++) {
        struct cell cell = counted[i];
        const struct group *group = table_at(&histogram->groups, cell.group & ~NAMED);
        histogram->totals.items[group->key.attr].samples += cell.samples;
        histogram->totals.items[group->key.attr].period += cell.period;
        bool is_named = cell.group & NAMED;
        bool is_shown =
            group->row_group[0] != HIDDEN &&
            filter_passes_symbol(
                &histogram->options.filter,
                is_named ? names_text(&histogram->names, (uint32_t)(cell.place >> 32)) : NULL);
        if (!histogram->options.by[SORT_SYM]) {
            is_named = false;
            cell.place = 0;
        }
        cell.group = is_named ? group->row_group[true] | NAMED : group->row_group[false];
        if (is_shown)
            *next_to_count(histogram) = cell;
    }
    finish_counting(histogram);
    if (cells->count)
        rank_rows(histogram);
    return cells->count;
}

struct row histogram_row(const struct histogram *histogram, size_t position)
{
    const struct cell *cell = table_at(&histogram->cells, position);
    const struct group_key *key = row_key(histogram, cell);
    const struct names *names = &histogram->names;
    return (struct row){
        .attr = key->attr,
        .samples = cell->samples,
        .period = cell->period,
        .comm = names_text(names, key->comm),
        .dso = names_text(names, key->dso),
        .pid = key->pid,
        .tid = key->tid,
        .cpu = key->cpu,
        .mode = (enum cpumode)key->mode,
        .symbol = cell->group & NAMED ? names_text(names, (uint32_t)(cell->place >> 32)) : NULL,
        .address = cell->place,
        .source_line =
            histogram->options.by[SORT_SRCLINE] ? names_text(names, key->source_line) : NULL,
    };
}

struct event_total histogram_total(const struct histogram *histogram, uint32_t attr)
{
    return attr < histogram->totals.count ? histogram->totals.items[attr] : (struct event_total){0};
}
