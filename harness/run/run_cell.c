#include "run/run_cell.h"

#include "run/helper.h"

#include <unistd.h>

struct command_job cell_job(const struct run_cell *cell, enum probing probing)
{
    const struct run_options *options = cell->runner->options;
    struct command_job job = {
        .name = cell->result->label,
        .argv = words_argv(&cell->argv),
        .settings = words_argv(&cell->command->settings),
        .shown_settings = words_argv(&cell->command->shown_settings),
        .folder = cell->revision ? cell->revision->worktree->folder.text : NULL,
        .input = options->input,
        .output = -1,
        .allocator = cell->allocator,
        .plan = options->watch,
        .steady = options->is_steady,
        .ignores_failure = options->ignores_failure,
        .probing = probing,
        .expected_rss_bytes =
            options->executes_once ? 0 : result_count(cell->result, METRIC_peak_rss_bytes),
        .runtimes = &cell->runner->runtimes,
    };
    job.plan.serving.load = words_argv(&cell->command->load);
    return job;
}

bool cell_run_helper(const struct run_cell *cell, const char *option, const struct words *argv,
                     struct error *error)
{
    return !argv->list.count ||
           helper_run(option, words_argv(argv),
                      cell->revision ? cell->revision->worktree->folder.text : NULL,
                      cell->runner->options->watch.timeout_seconds, error);
}

static bool prepare_and_execute(const struct run_cell *cell, struct command_job job,
                                struct command_outcome *outcome, struct error *error)
{
    if (cell->tracer_obstacle || job.plan.watcher == &poller) {
        job.plan.watcher = &poller;
        job.tracer_obstacle =
            cell->tracer_obstacle ? cell->tracer_obstacle : "--watcher poll was given";
    }
    *outcome = (struct command_outcome){0};
    return cell_run_helper(cell, "--prepare", &cell->command->prepare, error) &&
           command_execute(&job, outcome, error);
}

bool cell_execute(struct run_cell *cell, const struct command_job *job,
                  struct command_outcome *outcome, struct error *error)
{
    if (prepare_and_execute(cell, *job, outcome, error))
        return true;
    const struct watched *watched = &outcome->watched;
    /* Observers cannot forget what they have seen. */
    if (!watched->was_traced || !*watched->tracer_obstacle || job->plan.watcher ||
        job->observers.count || job->holders || cell->runner->options->executes_once)
        return false;
    cell->tracer_obstacle = result_keep(cell->result, watched->tracer_obstacle);
    command_outcome_free(outcome);
    *error = (struct error){0};
    if (job->output >= 0 && ftruncate(job->output, 0) == 0)
        lseek(job->output, 0, SEEK_SET);
    return prepare_and_execute(cell, *job, outcome, error);
}

void cell_free(struct run_cell *cell)
{
    words_free(&cell->argv);
    for (enum holder_moment moment = 0; moment < HOLDER_MOMENTS; moment++)
        named_profile_free(&cell->holders[moment].named);
    named_profile_free(&cell->pages.named);
    named_profile_free(&cell->page_growth.named);
    for (enum snapshot snapshot = 0; snapshot < SNAPSHOTS; snapshot++) {
        array_for_each(struct candidate, candidate, &cell->candidates[snapshot])
            named_profile_free(&candidate->named);
        array_free(HEAP_ANALYSIS, &cell->candidates[snapshot]);
    }
}
