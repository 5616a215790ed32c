#include "cli/report_rows.h"

#include "cli/console.h"

#include <inttypes.h>

const struct sort_column sort_columns[SORT_KEYS] = {
    [SORT_COMM] = {"comm", "Command"},
    [SORT_PID] = {"pid", "Pid"},
    [SORT_TID] = {"tid", "Tid"},
    [SORT_DSO] = {"dso", "Shared Object"},
    [SORT_SYM] = {"sym", "Symbol"},
    [SORT_CPU] = {"cpu", "CPU"},
    [SORT_SRCLINE] = {"srcline", "Source:Line"},
};

const struct registry sort_keys =
    REGISTRY("sort key", &sort_columns[SORT_COMM], &sort_columns[SORT_PID], &sort_columns[SORT_TID],
             &sort_columns[SORT_DSO], &sort_columns[SORT_SYM], &sort_columns[SORT_CPU],
             &sort_columns[SORT_SRCLINE]);

static size_t key_at(const struct choices *keys, size_t column)
{
    return (size_t)((const struct sort_column *)keys->list.items[column] - sort_columns);
}

/* A report has tens of thousands of rows, on which printf would spend a tenth of its time. */
static const char *digits_of(uint64_t value, unsigned base, size_t at_least,
                             struct short_text *buffer)
{
    char *end = buffer->text + sizeof buffer->text - 1, *at = end;
    for (*end = '\0'; value || (size_t)(end - at) < at_least; value /= base)
        *--at = "0123456789abcdef"[value % base];
    return at;
}

static const char *cell_text(const struct row *row, size_t key, struct short_text *buffer)
{
    if (key == SORT_COMM || key == SORT_DSO)
        return key == SORT_COMM ? row->comm : row->dso;
    if (key == SORT_SRCLINE && row->source_line)
        return row->source_line;
    if (key != SORT_SYM && key != SORT_SRCLINE) {
        text_format(buffer->text, sizeof buffer->text, "%" PRId32,
                    key == SORT_PID   ? row->pid
                    : key == SORT_TID ? row->tid
                                      : row->cpu);
        return buffer->text;
    }
    if (row->symbol && key == SORT_SYM)
        return row->symbol;
    char *hex = buffer->text + (digits_of(row->address, 16, 16, buffer) - buffer->text);
    *--hex = 'x';
    *--hex = '0';
    return hex;
}

static void print_tsv_row(const struct row *row, const char *event,
                          const struct rows_format *format)
{
    const struct choices *keys = &format->keys;
    struct short_text buffer;
    print_name(event, 0);
    putchar_unlocked('\t');
    fputs_unlocked(digits_of(row->samples, 10, 1, &buffer), stdout);
    putchar_unlocked('\t');
    fputs_unlocked(digits_of(row->period, 10, 1, &buffer), stdout);
    for (size_t i = 0; i < keys->list.count; i++) {
        putchar_unlocked('\t');
        print_name(cell_text(row, key_at(keys, i), &buffer), 0);
    }
    if (format->is_inclusive)
        printf("\t%" PRIu64 "\t%" PRIu64, row->inclusive.samples, row->inclusive.period);
    putchar_unlocked('\n');
}

struct layout {
    size_t widths[SORT_KEYS]; /* by column; 0 for the last, which needs no padding */
    /* Rows are sorted by period, so most start just as the one before. */
    uint64_t samples, period, inclusive_period;
    bool is_inclusive;
    char start[64];
};

static const char *mode_mark(enum cpumode mode)
{
    return mode == CPUMODE_KERNEL ? "[k] " : mode == CPUMODE_USER ? "[.] " : "[H] ";
}

static void print_table_row(const struct row *row, uint64_t total_period,
                            const struct choices *keys, struct layout *layout)
{
    if (row->samples != layout->samples || row->period != layout->period ||
        row->inclusive.period != layout->inclusive_period || !*layout->start) {
        *layout->start = '\0';
        if (layout->is_inclusive)
            text_append(layout->start, sizeof layout->start, "%9.2f%%",
                        percent_of(row->inclusive.period, total_period));
        text_append(layout->start, sizeof layout->start, "%9.2f%%  %12" PRIu64,
                    percent_of(row->period, total_period), row->samples);
        layout->inclusive_period = row->inclusive.period;
        layout->samples = row->samples;
        layout->period = row->period;
    }
    fputs_unlocked(layout->start, stdout);
    for (size_t i = 0; i < keys->list.count; i++) {
        struct short_text buffer;
        fputs_unlocked("  ", stdout);
        if (key_at(keys, i) == SORT_SYM)
            fputs_unlocked(mode_mark(row->mode), stdout);
        print_name(cell_text(row, key_at(keys, i), &buffer), layout->widths[i]);
    }
    putchar_unlocked('\n');
}

static struct layout measure_columns(const struct row_source *source, size_t first, size_t end,
                                     const struct choices *keys)
{
    struct layout layout = {0};
    for (size_t i = 0; i + 1 < keys->list.count; i++)
        layout.widths[i] = strlen(sort_columns[key_at(keys, i)].title);
    for (size_t position = first; keys->list.count > 1 && position < end; position++) {
        struct short_text buffer;
        struct row row = source->row_at(source->context, position);
        /* Names with escapes may stick out; measuring those would cost every row. */
        for (size_t i = 0; i + 1 < keys->list.count; i++)
            layout.widths[i] =
                MAX(layout.widths[i], strlen(cell_text(&row, key_at(keys, i), &buffer)));
    }
    return layout;
}

static void print_heading(const char *event, struct event_total total, const struct choices *keys,
                          const struct layout *layout)
{
    printf("# Samples: %" PRIu64 " of event '", total.samples);
    print_name(event, 0);
    printf("'\n# Event count (approx.): %" PRIu64 "\n#\n%s       Samples", total.period,
           layout->is_inclusive ? "# Children      Self" : "# Overhead");
    for (size_t i = 0; i < keys->list.count; i++) {
        size_t width = layout->widths[i];
        printf("  %-*s",
               (int)(width && key_at(keys, i) == SORT_SYM ? width + strlen(mode_mark(CPUMODE_USER))
                                                          : width),
               sort_columns[key_at(keys, i)].title);
    }
    puts("\n#");
}

/* The first position in the range at which `is_past` holds, as it then does to the end. */
static size_t first_past(const struct row_source *source, size_t first, size_t end,
                         bool (*is_past)(struct row row, const void *bound), const void *bound)
{
    while (first < end) {
        size_t middle = first + (end - first) / 2;
        if (is_past(source->row_at(source->context, middle), bound))
            end = middle;
        else
            first = middle + 1;
    }
    return first;
}

static bool is_of_later_event(struct row row, const void *attr)
{
    return row.attr > *(const uint32_t *)attr;
}

size_t rows_of_event(const struct row_source *source, size_t first)
{
    uint32_t attr = source->row_at(source->context, first).attr;
    return first_past(source, first, source->count, is_of_later_event, &attr);
}

struct limit {
    const struct rows_format *format;
    uint64_t total_period;
};

static bool is_below_limit(struct row row, const void *context)
{
    const struct limit *limit = context;
    return percent_of(limit->format->is_inclusive ? row.inclusive.period : row.period,
                      limit->total_period) < limit->format->percent_limit;
}

void print_rows(const struct row_source *source, size_t first, size_t end, const char *event,
                const struct rows_format *format)
{
    struct event_total total =
        source->total_of(source->context, source->row_at(source->context, first).attr);
    end = first_past(source, first, end, is_below_limit, &(struct limit){format, total.period});
    struct layout layout = {0};
    if (!format->as_tsv) {
        layout = measure_columns(source, first, end, &format->keys);
        layout.is_inclusive = format->is_inclusive;
        fputs(first ? "\n" : "", stdout);
        print_heading(event, total, &format->keys, &layout);
    }
    for (size_t position = first; position < end; position++) {
        struct row row = source->row_at(source->context, position);
        if (format->as_tsv)
            print_tsv_row(&row, event, format);
        else
            print_table_row(&row, total.period, &format->keys, &layout);
        if (source->print_below)
            source->print_below(source->context, position, &row);
    }
}
