#include "replay/trace_result.h"

void result_set_trace(struct result *result, const struct trace_input *input, uint64_t hash,
                      const struct trace_stats *stats)
{
    result->trace_path = result_keep(result, input->path.text);
    result->trace_hash = hash;
    result->is_partial = answer_of(stats->damage.count || input->is_cut_copy);
    result->is_synthetic = answer_of(input_is_synthetic(input->path.text));
    result_set(result, METRIC_samples, stats->samples);
    result_set(result, METRIC_forks, stats->forks);
    result_set(result, METRIC_mmaps, stats->mmaps);
    result_set(result, METRIC_lost_records, stats->lost_records);
    result_set(result, METRIC_lost_samples, stats->lost_samples);
    result_set(result, METRIC_unknown_records, stats->unknown_records);
}
