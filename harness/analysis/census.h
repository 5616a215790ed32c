/* Counts what stock perf report would still hold at the end of a trace, without holding it. */
#pragma once

#include "analysis/symbolizer.h"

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

struct census {
    struct replay_totals totals;
    uint64_t trace_hash;
    uint64_t threads, exited_threads, processes, comms;
    uint64_t maps, inherited_maps;
    uint64_t map_slots; /* in perf 6.12's pointer arrays */
    uint64_t dsos, dso_name_bytes;
    uint64_t symbols, symbol_name_bytes;
    uint64_t rows, unresolved_rows;
    bool pipe_mode, has_callchains, has_user_stacks, has_branch_stacks;
    struct mismatches mismatches;
    struct culprit parents[CENSUS_TOP], binaries[CENSUS_TOP]; /* heaviest first; count 0 if none */
};

bool census_take(struct census *census, const char *trace, const struct symbol_options *options,
                 struct error *error);
