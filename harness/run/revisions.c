#include "run/revisions.h"

#include "base/notice.h"
#include "run/commits.h"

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
    ARRAY(size_t) followed; /* within a step: the results that grew from end to end */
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

static bool has_grown(const struct series *series, const struct point *step, size_t result,
                      enum answer *answer, struct error *error)
{
    struct result **results = series->results->list.items + result;
    return series->request->judge(results[series->steps.items->first_result],
                                  results[step->first_result], series->request->percent, answer,
                                  error);
}

static bool follow_what_grew(struct series *series, const struct point *last, struct error *error)
{
    bool is_all_known = true;
    for (size_t i = 0; i < series->results_per_step; i++) {
        enum answer answer;
        if (!has_grown(series, last, i, &answer, error))
            return false;
        if (answer == ANSWER_YES)
            *array_push(HEAP_ANALYSIS, &series->followed) = i;
        is_all_known &= answer != ANSWER_UNASKED;
    }
    return series->followed.count || is_all_known ||
           fail_measurement(error, "the ends of the range have no sound figure to bisect by");
}

/* One result that has grown makes a commit bad. It is good only if all are known not to have. */
static bool is_bad(const struct series *series, const struct point *step, enum answer *verdict,
                   struct error *error)
{
    *verdict = step->state == MEASURED ? ANSWER_NO : ANSWER_UNASKED;
    for (size_t i = 0;
         step->state == MEASURED && i < series->followed.count && *verdict != ANSWER_YES; i++) {
        enum answer answer;
        if (!has_grown(series, step, series->followed.items[i], &answer, error))
            return false;
        if (answer != ANSWER_NO)
            *verdict = answer;
    }
    return true;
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
    if (!try_point(series, first, error) || !try_point(series, last, error) ||
        !follow_what_grew(series, last, error))
        return false;
    if (!series->followed.count) {
        note("the last commit has not grown by %g%% over the first", series->request->percent);
        return true;
    }
    struct words good = {0}, suspects = {0};
    words_add(&good, first->commit);
    series->culprit = last;
    series->before_culprit = first;
    bool done;
    enum answer answer;
    for (struct point *next;
         (done = commits_suspected(series->culprit->commit, &good, &suspects, error)) &&
         (next = first_untried(series, &suspects)) &&
         (done = try_point(series, next, error) && is_bad(series, next, &answer, error));
         words_free(&suspects)) {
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
    array_free(HEAP_ANALYSIS, &series.followed);
    return done;
}
