#include "bench/proofs.h"

#include <inttypes.h>

bool prove_comparable(const char *trace, const struct outcome *survey, struct error *error)
{
    if (survey->totals.trace.damage.count)
        return fail_measurement(error,
                                "%s is partial, and would not compare with a whole trace; "
                                "use replay to measure what there is",
                                trace);
    return survey->totals.trace.samples ||
           fail_measurement(error, "%s has no samples, so nothing could prove a saving", trace);
}

bool prove_repeatable(const char *trace, const struct outcome *survey,
                      const struct outcome *outcome, struct error *error)
{
    if (outcome->trace_hash != survey->trace_hash)
        return fail_measurement(error, "%s changed between two runs", trace);
    if (outcome->attribution != survey->attribution ||
        outcome->symbolized_samples != survey->symbolized_samples)
        return fail_measurement(
            error, "%s: samples resolved differently in two runs; did a binary change?", trace);
    return outcome->heap.peak_bytes == survey->heap.peak_bytes ||
           fail_measurement(error,
                            "%s: the peak heap was %" PRIu64 " bytes, then %" PRIu64
                            "; did a binary or the kernel's symbols change?",
                            trace, survey->heap.peak_bytes, outcome->heap.peak_bytes);
}

bool prove_exact(const struct strategy *strategy, const struct comparison *comparison,
                 const struct outcome *survey, const struct outcome *perfs_survey,
                 struct error *error)
{
    if (comparison->differing && strategy_is_exact(strategy))
        return fail_measurement(
            error,
            "%s attributed %s samples differently from perf, which it must never do; first %s",
            strategy->name, text_count(comparison->differing).text, comparison->first);
    return (comparison->differing == 0) == (survey->attribution == perfs_survey->attribution) ||
           fail_measurement(
               error, "the measured runs of %s did not attribute samples as the compared run did",
               strategy->name);
}
