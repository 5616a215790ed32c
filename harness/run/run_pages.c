#include "base/clock.h"
#include "base/notice.h"
#include "pages/rings.h"
#include "run/run_cell.h"
#include "run/same_work.h"

#define LEAST_UNEXPLAINED_BYTES ((double)MIB) /* any process has some pages beside its heap */

static double figure_of(const struct result *result, enum metric metric)
{
    return result->figures[metric].is_known ? result->figures[metric].value : 0;
}

/* Of the footprint's bytes, unless the heap explains half of them. */
static double unexplained(double footprint, double heap)
{
    return 2 * heap < footprint && footprint - heap >= LEAST_UNEXPLAINED_BYTES ? footprint - heap
                                                                               : 0;
}

/* In its peak, in how it differs from its reference, or in a server's growth. */
static double unexplained_in(const struct run_cell *cell)
{
    const struct result *result = cell->result;
    double footprint = figure_of(result, METRIC_peak_footprint_bytes),
           heap = figure_of(result, METRIC_peak_tree_heap_bytes),
           most = unexplained(footprint, heap);
    array_for_each(struct result *const, other, &cell->runner->study->results.list) {
        if (!result->reference || !same_text((*other)->name, result->reference))
            continue;
        double rise = footprint - figure_of(*other, METRIC_peak_footprint_bytes),
               heap_rise = heap - figure_of(*other, METRIC_peak_tree_heap_bytes);
        most = MAX(most, MAX(unexplained(rise, heap_rise), unexplained(-rise, -heap_rise)));
    }
    double heap_rate = 0, seconds = figure_of(result, METRIC_wall_seconds) / 2;
    array_for_each(const struct candidate, growth, &cell->candidates[SNAPSHOT_GROWTH])
        heap_rate = MAX(heap_rate, growth->size);
    double rate = figure_of(result, METRIC_footprint_growth_bytes_per_second);
    return MAX(most, unexplained(rate * seconds, heap_rate * seconds));
}

static bool add_view(const struct run_cell *cell, const struct raw_profile *raw,
                     struct profile_view view, struct error *error)
{
    struct named_profile named = cell_name_stacks(cell, raw);
    bool added = cell_add_profile(
        cell, (struct profile_source){.program = raw->program, .named = &named, view, raw->seconds},
        error);
    named_profile_free(&named);
    return added;
}

bool cell_finish_pages(const struct run_cell *cell, struct page_profiler *profiler,
                       const struct watched *watched, bool is_whole, struct error *error)
{
    struct page_profiles profiles;
    bool added =
        page_profiler_finish(profiler, (watched->ready_seconds + watched->wall_seconds) / 2,
                             &profiles, is_whole ? error : &(struct error){0}) &&
        is_whole && add_view(cell, &profiles.peak, (struct profile_view){NULL, "tree"}, error) &&
        (!profiles.growth.stacks.count ||
         add_view(cell, &profiles.growth, (struct profile_view){"growth", "tree", "growth"},
                  error));
    raw_profile_free(&profiles.peak);
    raw_profile_free(&profiles.growth);
    return added;
}

static bool profile_cell(struct run_cell *cell, struct error *error)
{
    struct command_job job = cell_job(cell, PROBING_NONE);
    struct page_profiler *profiler =
        page_profiler_new(false, serving_is_planned(&job.plan.serving));
    struct command_outcome outcome;
    observers_add(&job.observers, page_profiler_observer(profiler));
    job.plan.reads_footprint = true;
    job.plan.skips_timeline = !serving_is_planned(&job.plan.serving);
    progress("page profile of %s", job.name);
    double before = seconds_on(CLOCK_PROCESS_CPUTIME_ID);
    bool ran = cell_execute(cell, &job, &outcome, error) &&
               prove_same_footprint(job.name, figure_of(cell->result, METRIC_peak_footprint_bytes),
                                    &outcome.watched, error);
    result_add_real_run(cell->result, METRIC_page_profile_cpu_seconds,
                        outcome.watched.usage.cpu_seconds + seconds_on(CLOCK_PROCESS_CPUTIME_ID) -
                            before);
    ran = cell_finish_pages(cell, profiler, &outcome.watched, ran, error);
    command_outcome_free(&outcome);
    return ran;
}

static const char *obstacle_for(const struct run_cell *cell)
{
    if (cell->runner->options->executes_once)
        return "that takes one more execution, and so cannot go with --once";
    if (rings_obstacle())
        return rings_obstacle();
    return cell->was_polled ? "that needs ptrace and seccomp, which are forbidden here" : NULL;
}

bool cells_add_page_profiles(struct run_cell *cells, size_t count, struct error *error)
{
    struct runner *runner = cells->runner;
    enum page_profiling wish = runner->options->pages;
    if (wish == PAGES_NEVER)
        return true;
    const char *obstacle = obstacle_for(cells);
    if (obstacle && wish == PAGES_ALWAYS)
        return fail_measurement(error, "cannot profile pages: %s", obstacle);
    for (const struct run_cell *cell = cells; cell < cells + count; cell++) {
        double bytes = unexplained_in(cell);
        runner->needs_pages |= bytes || wish != PAGES_IF_UNEXPLAINED;
        if (bytes && obstacle)
            warn("the heap leaves %s of %s unexplained, and its pages cannot be profiled: %s",
                 text_bytes((uint64_t)bytes).text, cell->result->label, obstacle);
    }
    for (size_t i = 0; runner->needs_pages && !obstacle && i < count; i++) {
        if (profile_cell(&cells[i], error))
            continue;
        if (wish == PAGES_ALWAYS || error->kind != ERROR_MEASUREMENT)
            return false;
        warn("%s has no profile of its pages: %s", cells[i].result->label, error->text);
        *error = (struct error){0};
    }
    return true;
}
