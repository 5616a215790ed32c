#include "run/same_work.h"

#include "base/text.h"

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
    /* In a virtual machine, the kernel's time for the same page faults varies severalfold. */
    else if (is_far_below(2 * b->user_seconds, a->user_seconds, 0.25))
        text_format(difference, sizeof difference, "%.2f s of CPU time, then %.2f", a->user_seconds,
                    b->user_seconds);
    else if (plain->status != probed->status)
        text_format(difference, sizeof difference, "they did not end alike");
    return !*difference ||
           fail_measurement(error,
                            "two executions of %s did different work (%s); undo its work with "
                            "--prepare, or take all figures from one execution with --once",
                            name, difference);
}

bool takes_less_memory(const struct watched *later, const struct watched *first)
{
    uint64_t before = first->usage.peak_rss_bytes;
    return later->usage.peak_rss_bytes + MAX(before / 5, 4 * MIB) < before;
}

bool fail_as_cached(const char *name, const struct watched *first, const struct watched *later,
                    struct error *error)
{
    return fail_measurement(error,
                            "%s did different work the first time (%s of RSS, later %s), as if it "
                            "filled a cache; empty that with --prepare, fill it with --warmup 1, "
                            "or take all figures from one execution with --once",
                            name, text_bytes(first->usage.peak_rss_bytes).text,
                            text_bytes(later->usage.peak_rss_bytes).text);
}
