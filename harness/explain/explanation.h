/* What `explain` finds out about a trace: where perf report's memory will go, and what helps. */
#pragma once

#include "explain/forecast.h"
#include "replay/trace_result.h"

struct remedy {
    char command[96];
    const char *gives_up;
    uint64_t bytes;
    bool is_lower_bound;
};

struct explanation {
    struct census census;
    bool is_cut_copy; /* as in struct trace_input */
    struct forecast forecasts[PERF_GENERATIONS];
    struct short_text perf_version;
    enum perf_generation chosen; /* that the verdict and the remedies are for */
    enum cost largest;
    struct remedy remedies[VIEWS + 4]; /* smallest first */
    size_t remedy_count;
};

/* `version` may be NULL, for that of the installed perf. Free it even after a failure. */
bool explanation_make(struct explanation *explanation, const struct trace_input *input,
                      const char *version, struct error *error);
void explanation_free(struct explanation *explanation);

/* What counts in perf's RSS, but not in its heap. */
uint64_t explanation_mapped_bytes(const struct explanation *explanation);

void explanation_record(const struct explanation *explanation, const struct trace_input *input,
                        struct results *results);
