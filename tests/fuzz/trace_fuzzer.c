/* Whatever the bytes, the analyses end cleanly, the exact strategies agree, and the short cuts
 * of a hopeful replay change no row. */
#include "analysis/attribution.h"
#include "analysis/histogram.h"
#include "analysis/slim_plan.h"
#include "analysis/stacks.h"
#include "base/hash.h"
#include "tests/fuzz/fuzz.h"

static void check_stack(const char *const *frames, size_t depth, uint64_t samples)
{
    require(depth > 0 && samples > 0);
    for (size_t i = 0; i < depth; i++)
        text_write_name(NULL, frames[i], ";");
}

/* What a report says, whatever the order of its rows. */
struct summary {
    uint64_t rows_digest, late_records;
    bool is_whole; /* no error, and no lost hope */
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
static struct summary analyse(struct replay *replay, bool folds)
{
    struct error error;
    struct histogram *histogram =
        histogram_new(&(struct histogram_options){.by = {true, true, true, true, true}});
    struct stacks *stacks = stacks_new(&(struct filter){0});
    enum step step;
    while ((step = replay_next(replay, &error)) == STEP_ITEM) {
        if (folds)
            stacks_add(stacks, replay);
        else
            histogram_add(histogram, replay, &error);
    }
    struct summary summary = {.late_records = reader_stats(replay->reader)->late_records,
                              .is_whole = step == STEP_END && !replay_lost_hope(replay)};
    struct symbolizer symbolizer;
    struct symbol_options options = {.disabled = true};
    symbolizer_init(&symbolizer, &options, replay);
    for (size_t rows = histogram_finish(histogram, &symbolizer); rows--;) {
        require(histogram_row(histogram, rows).samples > 0);
        summary.rows_digest += hash_row(histogram_row(histogram, rows));
    }
    stacks_finish(stacks, &symbolizer, 0, check_stack);
    histogram_free(histogram);
    stacks_free(stacks);
    replay_close(replay);
    return summary;
}

static void check_trace(const char *path, const struct strategy *strategy, bool folds,
                        const struct strategy *exact)
{
    struct error error;
    struct replay replay;
    if (!replay_open(&replay, path, strategy, &error))
        return;
    struct summary ordered = analyse(&replay, folds);
    if (!ordered.is_whole)
        return;

    require(replay_open_hopefully(&replay, path, strategy, &error));
    struct summary hopeful = analyse(&replay, folds);
    require(hopeful.late_records == ordered.late_records);
    require(!hopeful.is_whole || hopeful.rows_digest == ordered.rows_digest);

    uint64_t differing;
    require(attribution_compare(path, STRATEGY_REFERENCE, exact, &differing, &error) && !differing);
    struct slim_plan plan;
    require(slim_plan_make(&plan, path, &error));
    slim_plan_free(&plan);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char path[32];
    int fd = file_holding(data, size);
    text_format(path, sizeof path, "/proc/self/fd/%d", fd);
    /* Records come in multiples of 8 bytes, so the size alone would always choose alike. */
    size_t choice = size + size / 8;
    check_trace(path, &strategies[choice % STRATEGY_COUNT], choice / STRATEGY_COUNT % 2,
                choice % 3 ? STRATEGY_LEAN : strategy_named("shared"));
    file_close(fd);
    return 0;
}
