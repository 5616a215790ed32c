#include "run/run_cell.h"

#include "run/helper.h"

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

bool cell_execute(const struct run_cell *cell, const struct command_job *job,
                  struct command_outcome *outcome, struct error *error)
{
    *outcome = (struct command_outcome){0};
    return cell_run_helper(cell, "--prepare", &cell->command->prepare, error) &&
           command_execute(job, outcome, error);
}

void cell_free(struct run_cell *cell)
{
    words_free(&cell->argv);
    for (enum snapshot snapshot = 0; snapshot < SNAPSHOTS; snapshot++) {
        array_for_each(struct candidate, candidate, &cell->candidates[snapshot])
            named_profile_free(&candidate->named);
        array_free(HEAP_ANALYSIS, &cell->candidates[snapshot]);
    }
}
