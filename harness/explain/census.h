/* Counts what stock perf report would still hold at the end of a trace, without holding it. */
#pragma once

#include "explain/chain_census.h"

enum {
    CENSUS_TOP = 3,
    PERF_SYMBOL_BYTES = 48, /* before its name, in every version */
};

/* A parent with its forks and the maps they copied; a binary with its symbols and their names. */
struct culprit {
    char name[256];
    uint64_t count;
    uint64_t weight;
};

/* A binary whose symbols perf loads. */
struct binary_cost {
    uint64_t first_sample; /* how many came before the one that needs it */
    uint64_t symbols;
    uint64_t name_bytes[2]; /* without and with C++ parameters */
    uint64_t unwinders;     /* processes in which perf looks for .debug_frame in it */
    uint64_t packed_bytes;  /* as the series keeps its symbols */
    bool is_packed;         /* which it does unless they are a JIT's */
    unsigned views;         /* a bit for each that loads it */
    struct file_sizes file;
    uint32_t dso;
};

/* What the series' log of call chains is made of. */
struct log_counts {
    uint64_t frames, unmapped_frames, period_bytes;
};

struct census {
    struct replay_totals totals;
    uint64_t trace_hash;
    uint64_t threads, exited_threads, processes, comms;
    uint64_t maps, inherited_maps;
    uint64_t map_slots;           /* in perf 6.12's pointer arrays */
    uint64_t hit_maps, hit_slots; /* the same, of the maps that `slim` keeps */
    uint64_t trimmed_slots;       /* the same, with the series */
    struct log_counts log;
    uint64_t dsos, dso_name_bytes;
    uint64_t symbols;
    ARRAY(struct binary_cost) loaded;                         /* in perf's order */
    struct chain_counts chains[VIEWS], inlined_chains[VIEWS]; /* without inline frames; with */
    uint64_t own_peak_bytes; /* of the work that `report` does too */
    /* If every event is a tracepoint, perf has a row for each distinct payload, with a copy of it.
     */
    uint64_t payloads, payload_bytes;
    bool pipe_mode;
    struct mismatches mismatches;
    struct culprit parents[CENSUS_TOP], binaries[CENSUS_TOP]; /* heaviest first; count 0 if none */
};

/* Of a number at seven bits to a byte. */
static inline uint64_t varint_size(uint64_t value)
{
    return (uint64_t)(63 - __builtin_clzll(value | 1)) / 7 + 1;
}

void census_free(struct census *census);

/* Free it even after a failure. */
bool census_take(struct census *census, const char *trace, const struct symbol_options *options,
                 struct error *error);
