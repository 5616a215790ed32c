#include "study/proofs.h"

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

/* Under half, and by more than could be noise. */
static bool is_far_below(double less, double more, double noise)
{
    return 2 * less < more && more - less > noise;
}

bool prove_same_work(const char *name, const struct watched *plain, const struct watched *probed,
                     struct error *error)
{
    const struct usage *a = &plain->usage, *b = &probed->usage;
    double processes[] = {(double)a->processes, (double)b->processes};
    char difference[128] = "";
    /* The probe only adds to RSS and time, so only a fall in those means anything. */
    if (plain->was_traced &&
        is_far_below(MIN(processes[0], processes[1]), MAX(processes[0], processes[1]), 1))
        text_format(difference, sizeof difference, "%.0f processes, then %.0f", processes[0],
                    processes[1]);
    else if (is_far_below((double)b->peak_rss_bytes, (double)a->peak_rss_bytes, 4.0 * MIB))
        text_format(difference, sizeof difference, "%s of RSS, then %s",
                    text_bytes(a->peak_rss_bytes).text, text_bytes(b->peak_rss_bytes).text);
    else if (is_far_below(2 * b->cpu_seconds, a->cpu_seconds, 0.25))
        text_format(difference, sizeof difference, "%.2f s of CPU time, then %.2f", a->cpu_seconds,
                    b->cpu_seconds);
    else if (plain->status != probed->status)
        text_format(difference, sizeof difference, "they did not end alike");
    return !*difference ||
           fail_measurement(error,
                            "two executions of %s did different work (%s); undo its work with "
                            "--prepare, or take all figures from one execution with --once",
                            name, difference);
}
