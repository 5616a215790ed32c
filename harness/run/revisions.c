#include "run/revisions.h"

#include "base/notice.h"
#include "run/commits.h"

#define ID_LENGTH 10
#define PAGES_NOISE_BYTES ((double)MIB)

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
    size_t grown_result; /* within a step */
    enum metric grown_metric;
    struct point *culprit, *before_culprit;
};

/* A commit between the ends of a range that does not build or run is skipped. */
static bool try_point(struct series *series, struct point *step, struct error *error)
{
    const struct revisions_request *request = series->request;
    struct results *results = series->results;
    struct path title = path_of("%.*s", ID_LENGTH, step->commit),
                subject = commit_subject(step->commit);
    note("%s %s", title.text, subject.text);
    if (!worktree_check_out(&series->worktree, step->commit, error))
        return false;
    step->first_result = results->list.count;
    bool is_built = !request->build || worktree_build(&series->worktree, request->build, error);
    bool is_measured =
        is_built &&
        runner_measure(series->runner,
                       &(struct revision){step->commit, title.text, &series->worktree}, error);
    for (size_t i = step->first_result; i < results->list.count; i++)
        results->list.items[i]->subject = result_keep(results->list.items[i], subject.text);
    step->state = is_measured ? MEASURED : BROKEN;
    if (is_measured) {
        series->results_per_step = results->list.count - step->first_result;
        return true;
    }
    error_prefix(error, title.text);
    if (!request->is_range || step == series->steps.items ||
        step == series->steps.items + series->steps.count - 1 || error->kind != ERROR_MEASUREMENT)
        return false;
    warn("skipping %s", error->text);
    results_truncate(results, step->first_result);
    return true;
}

/* The answer is unasked if either commit lacks the figure. */
static enum answer has_grown(const struct series *series, const struct point *step)
{
    struct result **results = series->results->list.items + series->grown_result;
    enum metric metric = series->grown_metric;
    const struct figure *before = &results[series->steps.items->first_result]->figures[metric],
                        *after = &results[step->first_result]->figures[metric];
    bool is_of_pages = metric == METRIC_peak_footprint_bytes;
    if (!before->is_known || !after->is_known)
        return ANSWER_UNASKED;
    return answer_of(after->value > before->value + (is_of_pages ? PAGES_NOISE_BYTES : 0) &&
                     after->value >= before->value * (1 + series->request->percent / 100));
}

/* The steadiest figure that grew from end to end is the one to follow. */
static bool choose_figure(struct series *series, const struct point *last)
{
    static const enum metric metrics[] = {METRIC_peak_heap_bytes, METRIC_peak_footprint_bytes};
    for (size_t i = 0; i < LENGTH(metrics); i++) {
        series->grown_metric = metrics[i];
        for (series->grown_result = 0; series->grown_result < series->results_per_step;
             series->grown_result++)
            if (has_grown(series, last) == ANSWER_YES)
                return true;
    }
    return false;
}

/* NULL if it lies outside the range. */
static struct point *point_of(const struct series *series, const char *commit)
{
    array_for_each(struct point, step, &series->steps) {
        if (same_text(step->commit, commit))
            return step;
    }
    return NULL;
}

static struct point *first_untried(const struct series *series, const struct words *commits)
{
    array_for_each(char *const, commit, &commits->list) {
        struct point *step = point_of(series, *commit);
        if (step && step->state == UNTRIED)
            return step;
    }
    return NULL;
}

/* It is compared with its parent if that can be measured, or else with a commit that was good. */
static bool name_culprit(struct series *series, const struct words *suspects, struct error *error)
{
    const char *commit = series->culprit->commit;
    series->results->first_regression = words_add(&series->results->kept, commit);
    array_for_each(char *const, suspect, &suspects->list) {
        if (!same_text(*suspect, commit))
            results_note_suspect(series->results, *suspect, commit_subject(*suspect).text);
    }
    struct point *parent = point_of(series, commit_parent(commit).text);
    if (parent && parent->state == UNTRIED && !try_point(series, parent, error))
        return false;
    if (parent && parent->state == MEASURED)
        series->before_culprit = parent;
    return true;
}

static bool bisect(struct series *series, struct error *error)
{
    struct point *first = series->steps.items, *last = first + series->steps.count - 1;
    if (!try_point(series, first, error) || !try_point(series, last, error))
        return false;
    if (!choose_figure(series, last)) {
        note("the last commit has not grown by %g%% over the first", series->request->percent);
        return true;
    }
    struct words good = {0}, suspects = {0};
    words_add(&good, first->commit);
    series->culprit = last;
    series->before_culprit = first;
    bool done;
    for (struct point *next;
         (done = commits_suspected(series->culprit->commit, &good, &suspects, error)) &&
         (next = first_untried(series, &suspects)) && (done = try_point(series, next, error));
         words_free(&suspects)) {
        enum answer answer = next->state == MEASURED ? has_grown(series, next) : ANSWER_UNASKED;
        if (answer == ANSWER_YES)
            series->culprit = next;
        if (answer == ANSWER_NO)
            words_add(&good, (series->before_culprit = next)->commit);
    }
    done = done && name_culprit(series, &suspects, error);
    words_free(&good);
    words_free(&suspects);
    return done;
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
            if (step == series->culprit)
                result->reference =
                    series->results->list.items[series->before_culprit->first_result + i]->name;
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
        done = try_point(&series, &series.steps.items[i], error);
    if (done)
        put_in_order(&series);
    worktree_remove(&series.worktree);
    array_free(HEAP_ANALYSIS, &series.steps);
    return done;
}
