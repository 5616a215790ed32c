#include "run/revisions.h"

#include "base/notice.h"
#include "run/worktree.h"

#define ID_LENGTH 10

struct point {
    const char *commit;
    enum {
        UNTRIED,
        BROKEN,
        MEASURED
    } state;
    size_t first_result;
};

struct series {
    struct runner *runner;
    struct results *results;
    const struct revisions_request *request;
    struct worktree worktree;
    ARRAY(struct point) steps;
    size_t results_per_step;
};

static bool try_point(struct series *series, size_t position, struct error *error)
{
    const struct revisions_request *request = series->request;
    struct point *step = &series->steps.items[position];
    struct path title = path_of("%.*s", ID_LENGTH, step->commit),
                subject = worktree_subject(step->commit);
    note("%s %s", title.text, subject.text);
    if (!worktree_check_out(&series->worktree, step->commit, error))
        return false;
    if (request->build && !worktree_build(&series->worktree, request->build, error)) {
        error_prefix(error, title.text);
        if (!request->is_range || position == 0 || position + 1 == series->steps.count)
            return false;
        warn("skipping %s", error->text);
        step->state = BROKEN;
        return true;
    }
    step->state = MEASURED;
    step->first_result = series->results->list.count;
    bool done =
        runner_measure(series->runner,
                       &(struct revision){step->commit, title.text, series->worktree.root.text,
                                          series->worktree.folder.text},
                       error);
    series->results_per_step = series->results->list.count - step->first_result;
    for (size_t i = step->first_result; i < series->results->list.count; i++)
        series->results->list.items[i]->subject =
            result_keep(series->results->list.items[i], subject.text);
    return done;
}

/* By the heap where both have one, else by RSS. */
static bool has_grown(const struct series *series, size_t position)
{
    struct result **results = series->results->list.items;
    for (size_t i = 0; i < series->results_per_step; i++) {
        const struct figure *before = results[series->steps.items[0].first_result + i]->figures,
                            *after =
                                results[series->steps.items[position].first_result + i]->figures;
        enum metric metric =
            before[METRIC_peak_heap_bytes].is_known && after[METRIC_peak_heap_bytes].is_known
                ? METRIC_peak_heap_bytes
                : METRIC_peak_rss_bytes;
        if (after[metric].value > before[metric].value &&
            after[metric].value >= before[metric].value * (1 + series->request->percent / 100))
            return true;
    }
    return false;
}

/* The middle one of those untried between two steps, or 0. */
static size_t middle_of(const struct series *series, size_t good, size_t bad)
{
    size_t untried = 0;
    for (size_t i = good + 1; i < bad; i++)
        untried += series->steps.items[i].state == UNTRIED;
    for (size_t i = good + 1, passed = 0; i < bad; i++)
        if (series->steps.items[i].state == UNTRIED && passed++ == untried / 2)
            return i;
    return 0;
}

static bool bisect(struct series *series, struct error *error)
{
    size_t good = 0, bad = series->steps.count - 1;
    if (!try_point(series, good, error) || !try_point(series, bad, error))
        return false;
    if (!has_grown(series, bad)) {
        note("the last commit has not grown by %g%% over the first", series->request->percent);
        return true;
    }
    for (size_t middle; (middle = middle_of(series, good, bad));) {
        if (!try_point(series, middle, error))
            return false;
        if (series->steps.items[middle].state == MEASURED)
            *(has_grown(series, middle) ? &bad : &good) = middle;
    }
    series->results->first_regression =
        words_add(&series->results->kept, series->steps.items[bad].commit);
    if (bad - good > 1)
        warn("the growth may also come from the %zu before %.*s, which did not build",
             bad - good - 1, ID_LENGTH, series->steps.items[bad].commit);
    return true;
}

static void put_in_order(struct series *series)
{
    ARRAY(struct result *) ordered = {0};
    size_t width = series->results_per_step;
    array_for_each(const struct point, step, &series->steps) {
        for (size_t i = 0; step->state == MEASURED && i < width; i++) {
            struct result *result = series->results->list.items[step->first_result + i];
            result->reference =
                ordered.count < width ? NULL : ordered.items[ordered.count - width]->name;
            *array_push(HEAP_ANALYSIS, &ordered) = result;
        }
    }
    for (size_t i = 0; i < ordered.count; i++)
        series->results->list.items[i] = ordered.items[i];
    array_free(HEAP_ANALYSIS, &ordered);
}

bool revisions_measure(struct runner *runner, const struct revisions_request *request,
                       struct error *error)
{
    struct series series = {runner, &runner->study->results, .request = request};
    array_for_each(char *const, commit, &request->commits.list)
        *array_push(HEAP_ANALYSIS, &series.steps) = (struct point){.commit = *commit};
    bool done =
        worktree_create(&series.worktree, error) && (!request->bisects || bisect(&series, error));
    for (size_t i = 0; done && !request->bisects && i < series.steps.count; i++)
        done = try_point(&series, i, error);
    if (done)
        put_in_order(&series);
    worktree_remove(&series.worktree);
    array_free(HEAP_ANALYSIS, &series.steps);
    return done;
}
