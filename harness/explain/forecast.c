#include "explain/forecast.h"

#include <stdlib.h>

const char *const perf_generation_names[PERF_GENERATIONS] = {"6.1", "6.12", "7.3", "patched"};

const char *const cost_names[COSTS] = {
    [COST_INHERITED_MAPS] = "inherited_maps",
    [COST_OWN_MAPS] = "own_maps",
    [COST_THREADS] = "threads",
    [COST_DSOS] = "dsos",
    [COST_SYMBOLS] = "symbols",
    [COST_BUFFERS] = "library_buffers",
    [COST_HISTOGRAM] = "histogram",
    [COST_CALLER_ROWS] = "caller_rows",
    [COST_CALL_GRAPHS] = "call_graphs",
    [COST_QUEUE] = "queue",
};

/* sizeof each of perf's structures on x86-64, built with libunwind. None is fitted to a trace. */
static const struct perf_sizes {
    uint64_t map, map_slot, maps, thread, dso, hist_entry, he_stat, callchain_list;
    bool keeps_parameters; /* in demangled names */
    bool reads_dwarf;      /* for inline frames; the others leave that to a child process */
} perf_sizes[PERF_GENERATIONS] = {
    [PERF_6_1] = {96, 0, 120, 288, 448, 520, 48, 352, false, false},
    [PERF_6_12] = {56, 8, 120, 256, 400, 576, 72, 128, true, false},
    [PERF_7_3] = {56, 8, 120, 256, 360, 592, 80, 128, true, true},
    [PERF_PATCHED] = {56, 8, 120, 144, 384, 184, 0, 72, true, true},
};

enum {
    NSINFO_BYTES = 32,
    COMM_BYTES = 48,
    CALLCHAIN_ROOT_BYTES = 144,
    CALLCHAIN_NODE_BYTES = 136,
    ORDERED_EVENT_BYTES = 48,
    QUEUE_BLOCK_BYTES = 65536,
    /* With the series. */
    ROW_EXTENSION_BYTES = 320,
    ROW_CHAINS_BYTES = 48,
    SYMBOL_PADDING_BYTES = 3,
    SITE_BYTES = 40,
    LOG_FREE_BYTES = 128 << 10,
    LOG_BYTES_PER_PATH = 56,
};

static uint64_t sum(const struct forecast *forecast)
{
    uint64_t total = 0;
    for (size_t i = 0; i < COSTS; i++)
        total += forecast->bytes[i];
    return total;
}

static void add_tasks(struct forecast *forecast, const struct census *census, struct perf_use use)
{
    const struct perf_sizes *size = &perf_sizes[use.generation];
    const struct trace_stats *stats = &census->totals.trace;
    uint64_t *bytes = forecast->bytes;
    bytes[COST_THREADS] = census->threads * (size->thread + NSINFO_BYTES) +
                          census->comms * COMM_BYTES + census->processes * size->maps;
    bytes[COST_DSOS] = census->dsos * size->dso + census->dso_name_bytes;
    if (use.on_slim_trace) {
        bytes[COST_OWN_MAPS] = census->hit_maps * size->map + census->hit_slots * size->map_slot;
        return;
    }
    /* With the series an inherited map is shared, and costs only its slot. */
    bool is_patched = use.generation == PERF_PATCHED;
    uint64_t own_maps = census->maps - census->inherited_maps;
    uint64_t slots = (is_patched ? census->trimmed_slots : census->map_slots) * size->map_slot;
    uint64_t own_slots = (uint64_t)((double)slots * percent_of(own_maps, census->maps) / 100);
    bytes[COST_OWN_MAPS] = own_maps * size->map + own_slots;
    bytes[COST_INHERITED_MAPS] =
        (is_patched ? 0 : census->inherited_maps * size->map) + slots - own_slots;
    /* From a file, queued records stay in the mapping; from a pipe, each is copied. */
    bytes[COST_QUEUE] =
        round_up(stats->peak_queued_records * ORDERED_EVENT_BYTES, QUEUE_BLOCK_BYTES) +
        (census->pipe_mode ? stats->peak_queued_bytes : 0);
}

/* Sites are counted by map and by thread. perf has one for each symbol of a map, so this is low. */
static uint64_t log_bytes(const struct census *census)
{
    const struct log_counts *log = &census->log;
    uint64_t samples = census->totals.trace.samples, sites = census->hit_maps + census->threads;
    uint64_t site = varint_size(2 * sites), near = 2; /* within 8 KiB of its site */
    uint64_t items = (log->frames - log->unmapped_frames) * (site + near) +
                     log->unmapped_frames * (1 + varint_size(UINT64_MAX)) + samples * site +
                     log->period_bytes;
    uint64_t slots = 1;
    while (slots < 2 * sites)
        slots *= 2;
    uint64_t link = varint_size(items) + 1; /* back to its row's last link, and to its frame */
    return items + (log->frames + samples) * link + sites * SITE_BYTES + slots * sizeof(uint32_t);
}

/* Once the log outgrows its distinct paths, of which each has a frame, rows get their trees. */
static uint64_t patched_graph_bytes(const struct census *census, const struct chain_counts *counts,
                                    uint64_t tree_bytes)
{
    uint64_t log = log_bytes(census);
    uint64_t allowed = LOG_FREE_BYTES + counts->frames * LOG_BYTES_PER_PATH;
    return log <= allowed ? log : allowed + tree_bytes + counts->rows * CALLCHAIN_ROOT_BYTES;
}

static void add_rows(struct forecast *forecast, const struct census *census, struct perf_use use)
{
    const struct perf_sizes *size = &perf_sizes[use.generation];
    const struct view_rules *view = &view_rules[use.view];
    const struct chain_counts *counts =
        &(use.without_inlines ? census->chains : census->inlined_chains)[use.view];
    uint64_t row = size->hist_entry, own_rows = census->chains[VIEW_FLAT].rows;
    bool is_patched = use.generation == PERF_PATCHED;
    if (is_patched && census->payloads && !use.sorts_by_symbol)
        row += ROW_EXTENSION_BYTES + ROW_CHAINS_BYTES;
    else if (is_patched && census->totals.has_callchains && use.view != VIEW_FLAT)
        row += ROW_CHAINS_BYTES;
    if (census->totals.has_callchains && !is_patched)
        row += (view->has_graphs ? CALLCHAIN_ROOT_BYTES : 0) +
               (view->has_caller_rows ? size->he_stat : 0);
    forecast->bytes[COST_HISTOGRAM] = census->payloads && !use.sorts_by_symbol
                                          ? census->payloads * row + census->payload_bytes
                                          : own_rows * row;
    forecast->bytes[COST_CALLER_ROWS] = (counts->rows - own_rows) * row;
    uint64_t trees = counts->nodes * CALLCHAIN_NODE_BYTES + counts->frames * size->callchain_list;
    forecast->bytes[COST_CALL_GRAPHS] =
        is_patched && trees ? patched_graph_bytes(census, counts, trees) : trees;
}

/*
 * libelf holds a binary's tables only while perf copies its symbols, so the peak may come then and
 * not at the end. Until that sample, everything else is taken to have grown evenly.
 */
static void add_binaries(struct forecast *forecast, const struct census *census,
                         struct perf_use use)
{
    const struct perf_sizes *size = &perf_sizes[use.generation];
    uint64_t others = sum(forecast), symbols = 0, dwarf = 0, inlined = 0, peak = 0, all_objects = 0;
    bool is_patched = use.generation == PERF_PATCHED;
    bool has_inlines =
        census->totals.has_callchains && use.view != VIEW_FLAT && !use.without_inlines;
    array_for_each(const struct binary_cost, binary, &census->loaded) {
        if (!(binary->views & 1U << use.view))
            continue;
        uint64_t objects =
            binary->symbols * PERF_SYMBOL_BYTES + binary->name_bytes[size->keeps_parameters];
        if (is_patched)
            objects -= binary->symbols * SYMBOL_PADDING_BYTES;
        uint64_t loading = objects + binary->file.table_bytes;
        double share = percent_of(binary->first_sample, census->totals.trace.samples) / 100;
        peak = MAX(peak, symbols + dwarf + loading + (uint64_t)((double)others * share));
        symbols += is_patched && binary->is_packed ? binary->packed_bytes : objects;
        all_objects += objects;
        inlined += has_inlines ? binary->file.dwarf_bytes : 0;
        dwarf += has_inlines && size->reads_dwarf ? binary->file.unpacked_dwarf_bytes : 0;
        /* Each process has a libdw session, which unpacks a binary again to look for rules. */
        if (size->reads_dwarf && !is_patched && use.view != VIEW_FLAT && !use.on_slim_trace)
            dwarf += binary->unwinders * binary->file.unpacked_dwarf_bytes;
    }
    if (is_patched && census->symbols) { /* a row's symbol is an object, of the mean size */
        const struct chain_counts *rows = &census->chains[use.view];
        symbols += MIN(rows->rows - rows->unresolved_rows, census->symbols) *
                   (all_objects / census->symbols);
    }
    /* perf keeps part of what it reads there, so a little DWARF cannot change the verdict. */
    forecast->missing = inlined ? "what libdw keeps of the debug information" : NULL;
    forecast->has_verdict = inlined <= others + symbols;
    forecast->bytes[COST_SYMBOLS] = symbols;
    forecast->bytes[COST_BUFFERS] = MAX(peak, others + symbols + dwarf) - others - symbols;
}

struct forecast forecast_for(const struct census *census, struct perf_use use)
{
    struct forecast forecast = {0};
    add_tasks(&forecast, census, use);
    add_rows(&forecast, census, use);
    add_binaries(&forecast, census, use);
    forecast.total = sum(&forecast);
    if (census->totals.has_user_stacks && use.view != VIEW_FLAT && !use.on_slim_trace)
        forecast.missing = "what the unwinder keeps of each binary";
    else if (census->payloads && !use.sorts_by_symbol && !forecast.missing)
        forecast.missing = "the text of each tracepoint's row";
    const char *unbounded = census->totals.has_branch_stacks    ? "the rows of branch stacks"
                            : census->totals.trace.has_aux_data ? "decoding the AUX data"
                                                                : NULL;
    if (unbounded) {
        forecast.missing = unbounded;
        forecast.has_verdict = false;
    }
    return forecast;
}

enum perf_generation perf_generation_of(const char *version)
{
    char *rest;
    long major = strtol(version, &rest, 10);
    long minor = *rest == '.' ? strtol(rest + 1, NULL, 10) : 0;
    return !major || major > 6 ? PERF_7_3 : major == 6 && minor >= 7 ? PERF_6_12 : PERF_6_1;
}
