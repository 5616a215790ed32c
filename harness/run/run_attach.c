#include "run/runner.h"

#include "base/notice.h"
#include "pages/rings.h"
#include "run/footprint_figures.h"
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
    const char *obstacle = options->pages ? rings_obstacle() : NULL;
    if (obstacle && options->pages == PAGES_ALWAYS)
        return fail_measurement(error, "cannot profile pages: %s", obstacle);
    if (obstacle)
        warn("the footprint of process %d stays unexplained: %s", (int)pid, obstacle);
    struct page_profiler *profiler =
        options->pages && !obstacle ? page_profiler_new(true, true) : NULL;
    struct observers observers = {0};
    if (profiler)
        observers_add(&observers, page_profiler_observer(profiler));
    struct watched watched;
    double seconds = options->watch.serving.duration_seconds;
    progress("watching process %d for %g s", (int)pid, seconds);
    bool done = attach_and_watch(pid, seconds, &observers, &watched, error);
    struct run_cell cell = {runner, .result = done ? add_attached_result(runner, pid, name) : NULL,
                            1};
    if (done) {
        footprint_figures_add(cell.result, &watched, true);
        result_add_run(cell.result, METRIC_peak_tree_pss_bytes,
                       watched.footprint.peak.proportional.bytes);
        result_add_run(cell.result, METRIC_processes, watched.usage.processes);
        result_leave_out(cell.result, METRIC_peak_heap_bytes,
                         "nothing is put into a running process");
    }
    if (profiler)
        done = cell_finish_pages(&cell, profiler, &watched, done, error);
    watched_free(&watched);
    return done;
}
