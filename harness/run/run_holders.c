#include "base/notice.h"
#include "base/text.h"
#include "holders/holder_rows.h"
#include "run/run_cell.h"

#define FAULTS_UNSEEN "%s: pages outside the heap go by their mapping, not by who touched them: %s"
#define LEAST_SHORTFALL_BYTES (4 * MIB)

enum {
    SHORTFALL_SHARE = 10 /* runs of a server differ by less than this fraction */
};

bool runner_can_profile_pages(struct runner *runner, const char *label, bool is_polled, bool *can,
                              struct error *error)
{
    enum page_profiling wish = runner->options->pages;
    const char *obstacle = !wish       ? NULL
                           : is_polled ? "that needs ptrace and seccomp, which are not in use"
                                       : rings_obstacle();
    *can = wish && !obstacle;
    if (obstacle && wish == PAGES_ALWAYS)
        return fail_measurement(error, "cannot profile pages: %s", obstacle);
    if (obstacle && !runner->has_warned_of_pages)
        warn(FAULTS_UNSEEN, label, obstacle);
    runner->has_warned_of_pages |= obstacle != NULL;
    return true;
}

static bool is_server(const struct run_cell *cell)
{
    return cell->command && (cell->command->load.list.count ||
                             serving_is_planned(&cell->runner->options->watch.serving));
}

bool cell_plan_holders(const struct run_cell *cell, struct holder_plan *plan, struct error *error)
{
    *plan = (struct holder_plan){.is_server = is_server(cell),
                                 .allocator = cell->allocator,
                                 .expected_peak_bytes =
                                     cell->runner->options->executes_once
                                         ? 0
                                         : result_count(cell->result, METRIC_peak_footprint_bytes)};
    runtimes_join_plan(&cell->runner->runtimes, plan);
    return runner_can_profile_pages(cell->runner, cell->result->label,
                                    cell->was_polled ||
                                        cell->runner->options->watch.watcher == &poller,
                                    &plan->profiles_pages, error);
}

static void keep(struct run_cell *cell, struct kept_profile *kept, const struct raw_profile *raw)
{
    if (raw->amount_count)
        *kept = (struct kept_profile){true, raw->seconds, cell_name_stacks(cell, raw),
                                      path_of("%s", raw->program)};
}

/* A server runs for a set time, in which it may get less far while it is slowed down. */
static void check_progress(struct result *result, const struct raw_profile *peak)
{
    static const enum metric of_the_heap[] = {METRIC_peak_heap_bytes, METRIC_peak_tree_heap_bytes,
                                              METRIC_final_heap_bytes};
    uint64_t usual = result_count(result, METRIC_peak_footprint_bytes),
             reached = raw_profile_total(peak);
    if (reached + MAX(usual / SHORTFALL_SHARE, LEAST_SHORTFALL_BYTES) >= usual)
        return;
    struct path reason = path_of("profiling slowed it down, so it did less work, and reached %s of "
                                 "its usual %s",
                                 text_bytes(reached).text, text_bytes(usual).text);
    warn("%s: %s", result->label, reason.text);
    for (size_t i = 0; i < LENGTH(of_the_heap); i++)
        result_define(result, &result->at_least, metric_forms[of_the_heap[i]].name, reason.text);
}

bool cell_keep_holders(struct run_cell *cell, const struct holder_watch *watch,
                       const struct watched *watched, struct error *error)
{
    struct holder_profiles profiles;
    struct error trouble;
    const char *label = cell->result->label;
    bool has_pages = holder_watch_finish(watch, watched->ready_seconds, &profiles, &trouble);
    for (enum holder_moment moment = 0; moment < HOLDER_MOMENTS; moment++)
        keep(cell, &cell->holders[moment], &profiles.holders[moment]);
    keep(cell, &cell->pages, &profiles.pages);
    if (profiles.page_growth.stacks.count)
        keep(cell, &cell->page_growth, &profiles.page_growth);
    if (profiles.has_lost_faults && !watched->is_attached)
        warn("%s: some page faults were lost, so some pages go by their mapping", label);
    if (is_server(cell) && !cell->runner->options->executes_once)
        check_progress(cell->result, &profiles.holders[HOLDERS_AT_PEAK]);
    holder_profiles_free(&profiles);
    runtimes_list_troubles(&cell->runner->runtimes, cell->result);
    if (has_pages)
        return true;
    if (cell->runner->options->pages == PAGES_ALWAYS)
        return fail_measurement(error, "%s", trouble.text);
    warn(FAULTS_UNSEEN, label, trouble.text);
    return true;
}

static bool add(const struct run_cell *cell, const struct kept_profile *kept,
                struct profile_view view, bool is_of_holders, struct error *error)
{
    return !kept->is_present ||
           cell_add_profile(cell,
                            (struct profile_source){.program = kept->program.text,
                                                    .named = &kept->named,
                                                    view,
                                                    kept->seconds,
                                                    is_of_holders},
                            error);
}

bool cell_add_holders(struct run_cell *cell, struct error *error)
{
    static const struct profile_view views[HOLDER_MOMENTS] = {
        {NULL, "tree"}, {"end", "tree", "end"}, {"growth", "tree", "growth"}};
    struct result *result = cell->result;
    bool added = add(cell, &cell->pages, views[HOLDERS_AT_PEAK], false, error) &&
                 add(cell, &cell->page_growth, views[HOLDERS_GROWTH], false, error);
    for (enum holder_moment moment = 0; added && moment < HOLDER_MOMENTS; moment++) {
        struct kept_profile *kept = &cell->holders[moment];
        if (!kept->is_present)
            continue;
        holder_rows_list(result, &result->holders[moment], &kept->named.tree, &result->wrappers);
        holder_tree_drop_losses(&kept->named.tree);
        added = add(cell, kept, views[moment], true, error);
    }
    return added;
}
