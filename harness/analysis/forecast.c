#include "analysis/forecast.h"

#include <stdlib.h>

const char *const perf_generation_names[PERF_GENERATIONS] = {"6.1", "6.12"};

const char *const cost_names[COSTS] = {
    [COST_INHERITED_MAPS] = "inherited_maps",
    [COST_OWN_MAPS] = "own_maps",
    [COST_THREADS] = "threads",
    [COST_DSOS] = "dsos",
    [COST_SYMBOLS] = "symbols",
    [COST_HISTOGRAM] = "histogram",
    [COST_QUEUE] = "queue",
};

/* sizeof each of perf's structures on x86-64, built with libunwind. None is fitted to a trace. */
static const struct perf_sizes {
    uint64_t map, map_slot, maps, thread, dso, hist_entry;
} perf_sizes[PERF_GENERATIONS] = {
    [PERF_6_1] = {.map = 96, .maps = 120, .thread = 288, .dso = 448, .hist_entry = 520},
    [PERF_6_12] =
        {.map = 56, .map_slot = 8, .maps = 120, .thread = 256, .dso = 400, .hist_entry = 576},
};

enum {
    NSINFO_BYTES = 32,
    COMM_BYTES = 48,
    CALLCHAIN_ROOT_BYTES = 144,
    ORDERED_EVENT_BYTES = 48,
    QUEUE_BLOCK_BYTES = 65536,
};

struct forecast forecast_for(const struct census *census, enum perf_generation generation)
{
    const struct perf_sizes *size = &perf_sizes[generation];
    const struct trace_stats *stats = &census->totals.trace;
    uint64_t all_maps = census->maps * size->map + census->map_slots * size->map_slot;
    uint64_t inherited =
        (uint64_t)((double)all_maps * percent_of(census->inherited_maps, census->maps) / 100);

    struct forecast forecast = {
        .bytes = {
            [COST_INHERITED_MAPS] = inherited,
            [COST_OWN_MAPS] = all_maps - inherited,
            [COST_THREADS] = census->threads * (size->thread + NSINFO_BYTES) +
                             census->comms * COMM_BYTES + census->processes * size->maps,
            [COST_DSOS] = census->dsos * size->dso + census->dso_name_bytes,
            [COST_SYMBOLS] = census->symbols * PERF_SYMBOL_BYTES + census->symbol_name_bytes,
            [COST_HISTOGRAM] = census->rows * (size->hist_entry +
                                               (census->has_callchains ? CALLCHAIN_ROOT_BYTES : 0)),
            /* From a file, queued records stay in the mapping; from a pipe, each is copied. */
            [COST_QUEUE] =
                round_up(stats->peak_queued_records * ORDERED_EVENT_BYTES, QUEUE_BLOCK_BYTES) +
                (census->pipe_mode ? stats->peak_queued_bytes : 0),
        }};
    for (size_t i = 0; i < COSTS; i++)
        forecast.total += forecast.bytes[i];
    return forecast;
}

enum perf_generation perf_generation_of(const char *version)
{
    char *rest;
    long major = strtol(version, &rest, 10);
    long minor = *rest == '.' ? strtol(rest + 1, NULL, 10) : 0;
    return major > 6 || (major == 6 && minor >= 7) ? PERF_6_12 : PERF_6_1;
}
