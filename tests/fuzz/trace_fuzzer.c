/* Whatever the bytes, the analyses end cleanly, and the exact strategies agree. */
#include "analysis/attribution.h"
#include "analysis/histogram.h"
#include "analysis/slim_plan.h"
#include "analysis/stacks.h"
#include "tests/fuzz/fuzz.h"

static void check_stack(const char *const *frames, size_t depth, uint64_t samples)
{
    require(depth > 0 && samples > 0);
    for (size_t i = 0; i < depth; i++)
        text_write_name(NULL, frames[i], ";");
}

static bool analyse(const char *path, const struct strategy *strategy, bool folds)
{
    struct error error;
    struct replay replay;
    if (!replay_open(&replay, path, strategy, &error))
        return false;
    struct histogram *histogram =
        histogram_new(&(struct histogram_options){.by = {true, true, true, true, true}});
    struct stacks *stacks = stacks_new(&(struct filter){0});
    enum step step;
    while ((step = replay_next(&replay, &error)) == STEP_ITEM) {
        if (folds)
            stacks_add(stacks, &replay);
        else
            histogram_add(histogram, &replay, &error);
    }
    struct symbolizer symbolizer;
    struct symbol_options options = {.disabled = true};
    symbolizer_init(&symbolizer, &options, &replay);
    for (size_t rows = histogram_finish(histogram, &symbolizer); rows--;)
        require(histogram_row(histogram, rows).samples > 0);
    stacks_finish(stacks, &symbolizer, 0, check_stack);
    histogram_free(histogram);
    stacks_free(stacks);
    replay_close(&replay);
    return step == STEP_END;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char path[32];
    int fd = file_holding(data, size);
    text_format(path, sizeof path, "/proc/self/fd/%d", fd);
    if (analyse(path, &strategies[size % STRATEGY_COUNT], size / STRATEGY_COUNT % 2)) {
        struct error error;
        struct slim_plan plan;
        uint64_t differing;
        const struct strategy *other = size % 3 ? STRATEGY_LEAN : strategy_named("shared");
        require(attribution_compare(path, STRATEGY_REFERENCE, other, &differing, &error) &&
                !differing);
        require(slim_plan_make(&plan, path, &error));
        slim_plan_free(&plan);
    }
    file_close(fd);
    return 0;
}
