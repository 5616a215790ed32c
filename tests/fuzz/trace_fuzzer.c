/* Whatever the bytes, the analyses end cleanly, the exact strategies agree, and the short cuts
 * of a replay for counts change no row. */
#include "base/hash.h"
#include "replay/attribution.h"
#include "report/histogram.h"
#include "report/inclusive.h"
#include "rescue/slim_plan.h"
#include "tests/fuzz/fuzz.h"

/* Every sample is in one row's own count, and no row includes more than all of them. */
static void check_stacks(const char *path, const struct strategy *strategy)
{
    struct error error;
    struct sample_tree samples;
    struct sample_tree_options options = {path,
                                          strategy,
                                          {.disabled = true},
                                          {.by = {true, true, true, true, true}},
                                          .keeps_addresses = true,
                                          .rare_percent = 50};
    if (sample_tree_survey(&samples, &options, &error) && sample_tree_build(&samples, &error)) {
        struct inclusive inclusive = inclusive_new(&samples, true);
        uint64_t missing = 0;
        array_for_each(const struct event_total, total, &samples.totals)
            missing += total->samples;
        for (size_t i = 0; i < inclusive_count(&inclusive); i++) {
            struct row row = inclusive_row(&inclusive, i);
            require(row.samples <= row.inclusive.samples &&
                    row.inclusive.samples <= samples.totals.items[row.attr].samples);
            missing -= row.samples;
        }
        require(missing == 0);
        inclusive_free(&inclusive);
    }
    sample_tree_free(&samples);
}

/* What a report says, whatever the order of its rows. */
struct summary {
    uint64_t rows_digest, late_records;
    bool is_whole; /* no error */
};

static uint64_t hash_row(struct row row)
{
    const uint64_t fields[] = {row.attr,
                               row.samples,
                               row.period,
                               row.mode,
                               (uint32_t)row.pid,
                               (uint32_t)row.tid,
                               row.address,
                               digest_of(row.comm).low,
                               digest_of(row.dso).low};
    uint64_t digest = 0;
    for (size_t i = 0; i < LENGTH(fields); i++)
        digest = hash_mix(digest, fields[i]);
    return digest;
}

/* Closes the replay. */
static struct summary analyse(struct replay *replay)
{
    struct error error;
    struct report_options by_all = {.by = {true, true, true, true, true}};
    struct histogram *histogram = histogram_new(&by_all);
    histogram_add_all(histogram, replay, &error);
    struct summary summary = {.late_records = replay_totals(replay).trace.late_records,
                              .is_whole = !error.kind};
    struct symbol_options options = {.disabled = true};
    struct symbolizer symbolizer = replay_symbolizer(replay, &options);
    for (size_t rows = histogram_finish(histogram, &symbolizer); rows--;) {
        require(histogram_row(histogram, rows).samples > 0);
        summary.rows_digest += hash_row(histogram_row(histogram, rows));
    }
    histogram_free(histogram);
    replay_close(replay);
    return summary;
}

static void check_trace(const char *path, const struct strategy *strategy, bool folds,
                        const struct strategy *exact)
{
    struct error error;
    struct replay *replay = replay_open(path, strategy, REPLAY_LINES, &error);
    struct summary ordered = replay ? analyse(replay) : (struct summary){0};
    if (!ordered.is_whole)
        return;

    require((replay = replay_open(path, strategy, REPLAY_COUNTS, &error)));
    struct summary counted = analyse(replay);
    require(counted.is_whole && counted.late_records == ordered.late_records &&
            counted.rows_digest == ordered.rows_digest);

    if (folds)
        check_stacks(path, strategy);
    struct comparison comparison;
    require(attribution_compare(path, STRATEGY_PERF, exact, &comparison, &error) &&
            !comparison.differing);
    struct slim_plan plan;
    require(slim_plan_make(&plan, path, &(struct symbol_options){.symfs = "/absent"}, &error));
    slim_plan_free(&plan);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char path[32];
    int fd = file_holding(data, size);
    text_format(path, sizeof path, "/proc/self/fd/%d", fd);
    /* Records come in multiples of 8 bytes, so the size alone would always choose alike. */
    size_t choice = size + size / 8, count = registry_position(&strategies, NULL);
    check_trace(path, registry_at(&strategies, choice % count), choice / count % 2,
                choice % 3 ? STRATEGY_LEAN : strategy_named("shared"));
    file_close(fd);
    return 0;
}
