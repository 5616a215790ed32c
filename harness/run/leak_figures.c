#include "run/leak_figures.h"

#include "footprint/leak.h"

#include <math.h>

static bool has_java(const struct footprint_record *record)
{
    array_for_each(const struct role, role, &record->roles) {
        if (same_text(role->name, "java"))
            return true;
    }
    return false;
}

static struct leak judge(const struct watched *watched, const struct command_outcome *probed)
{
    bool has_threads = watched->usage.most_threads > 1;
    struct leak heap = {0};
    if (probed)
        heap = leak_judge(&probed->heap.growth, probed->watched.ready_seconds,
                          has_threads || probed->heap.has_objects);
    return leak_of_both(leak_judge(&watched->footprint.growth, watched->ready_seconds, has_threads),
                        heap, has_java(&watched->footprint));
}

void leak_figures_add(struct result *result, const struct watched *watched,
                      const struct command_outcome *probed)
{
    static const enum metric rates[] = {METRIC_footprint_growth_bytes_per_second,
                                        METRIC_footprint_growth_low_bytes_per_second,
                                        METRIC_footprint_growth_high_bytes_per_second};
    struct leak leak = judge(watched, probed);
    const double values[] = {leak.rate, leak.low, leak.high};
    for (size_t i = 0; i < LENGTH(rates); i++) {
        if (leak.has_rate)
            result_add_run(result, rates[i], (uint64_t)values[i]);
        else
            result_leave_out(result, rates[i], "it ran too briefly after its start-up for a trend");
    }
    result->leak.yes += leak.answer == LEAK_YES;
    result->leak.no += leak.answer == LEAK_NO;
    enum leak_answer answer =
        result->figures[*rates].is_known
            ? leak_by_vote(result->leak.yes, result->leak.no, result->breakdowns.count)
            : LEAK_UNKNOWN;
    result->leak.answer = leak_answer_names[answer];
    if (leak.answer == answer)
        result->leak.hidden_in = leak_hiding_place_names[leak.hidden_in];
    struct figure *watch = &result->figures[METRIC_leak_watch_seconds];
    watch->value = MAX(watch->value, ceil(leak.watch_seconds));
    watch->is_known = answer == LEAK_UNKNOWN;
}
