#include "run/runner.h"

#include "base/notice.h"
#include "run/footprint_figures.h"
#include "run/leak_figures.h"
#include "run/run_cell.h"
#include "watch/attach.h"

static struct result *add_attached_result(struct runner *runner, pid_t pid, const char *name)
{
    char program[PATH_MAX];
    proc_program(pid, program);
    name = name ? name : base_name(program);
    struct result *result =
        results_add(&runner->study->results, "run", path_of("%.2000s/attached", name).text);
    result->label = result_keep(result, name);
    result->allocator = "attached";
    result->command = result->repeat = result_keep(result, runner->options->repeat);
    return result;
}

bool runner_attach(struct runner *runner, pid_t pid, const char *name, struct error *error)
{
    const struct run_options *options = runner->options;
    struct holder_plan plan = {.is_attached = true, .is_server = true};
    runtimes_join_plan(&runner->runtimes, &plan);
    if (!runner_can_profile_pages(runner, path_of("process %d", (int)pid).text, false,
                                  &plan.profiles_pages, error))
        return false;
    struct holder_watch *holders = options->pages ? holder_watch_new(plan) : NULL;
    struct observers observers = {0};
    if (holders)
        holder_watch_join(holders, NULL, &observers);
    struct watched watched;
    uint64_t oom_kills = proc_oom_kills();
    double seconds = options->watch.serving.duration_seconds;
    progress("watching process %d for %g s", (int)pid, seconds);
    bool done = attach_and_watch(pid, seconds, &observers, &watched, error);
    struct run_cell cell = {runner, .result = done ? add_attached_result(runner, pid, name) : NULL,
                            1};
    if (done) {
        footprint_figures_add(cell.result, &watched);
        leak_figures_add(cell.result, &watched, NULL);
        result_add_run(cell.result, METRIC_peak_tree_pss_bytes,
                       watched.footprint.peak.proportional.bytes);
        result_add_run(cell.result, METRIC_processes, watched.usage.processes);
        result_leave_out(cell.result, METRIC_peak_heap_bytes,
                         "nothing is put into a running process");
    }
    if (done && watched.ended_early) {
        error_set(&runner->death, ERROR_MEASUREMENT, "process %d ended after %.1f of the %g s%s",
                  (int)pid, watched.wall_seconds, seconds,
                  proc_oom_kills() > oom_kills ? ", perhaps killed for lack of memory" : "");
        cell.result->died = result_keep(cell.result, runner->death.text);
        result_leave_out(cell.result, METRIC_final_footprint_bytes, cell.result->died);
    }
    if (done && holders) {
        cell_find_wrappers(&cell);
        done = cell_keep_holders(&cell, holders, &watched, error) && cell_add_holders(&cell, error);
    }
    holder_watch_free(holders);
    cell_free(&cell);
    watched_free(&watched);
    return done;
}
