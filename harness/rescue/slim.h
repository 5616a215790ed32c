/* Rewrites a trace so that stock perf copies almost no maps at forks, yet resolves the same. */
#pragma once

#include "base/output.h"
#include "replay/replay.h"

struct slim_summary {
    struct trace_stats stats; /* of the input */
    uint64_t flagged_forks, kept_forks;
    uint64_t announced_maps; /* written again for the child that needs them */
    uint64_t inherited_before, inherited_after;
    bool has_user_stacks;
    struct unwound_stacks unwound;
};

/* The output takes its name only after its own replay has matched the input's. With `binaries`,
 * copies of user stacks become call chains. */
bool slim(const char *trace, const char *output_path, const struct symbol_options *binaries,
          struct slim_summary *summary, struct error *error);

extern const struct output_kind slimmed_trace;
