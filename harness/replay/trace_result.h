#pragma once

#include "replay/input.h"
#include "results/result.h"

/* What every result of a trace has. */
void result_set_trace(struct result *result, const struct trace_input *input, uint64_t hash,
                      const struct trace_stats *stats);
