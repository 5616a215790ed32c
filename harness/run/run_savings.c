#include "base/notice.h"
#include "run/run_cell.h"
#include "savings/saving_rows.h"
#include "savings/savings_watch.h"

static bool save_profile(const struct run_cell *cell, const struct raw_profile *raw,
                         struct error *error)
{
    struct folder *folder = &cell->runner->study->folder;
    struct result *result = cell->result;
    struct savings *savings = &result->savings;
    struct path stem = path_of("profiles/%s.savings", cell_file_label(cell).text), path;
    savings->proto = words_format(&result->kept, "%s.pb.gz", stem.text);
    savings->folded = words_format(&result->kept, "%s.folded", stem.text);
    struct named_profile named = cell_name_stacks(cell, raw);
    bool saved = folder_claim(folder, savings->proto, &path, error) &&
                 folder_claim(folder, savings->folded, &path, error) &&
                 profiles_save(&named.tree, path_of("%s/%s", folder->path, stem.text).text, error);
    named_profile_free(&named);
    return saved;
}

/* A program that is linked with an allocator of its own has its blocks seen only under that one. */
static const struct allocator *allocator_in_use(const struct run_cell *cell)
{
    array_for_each(const struct named_text, missing, &cell->result->missing.entries) {
        registry_for_each(struct allocator, allocator, &allocators) {
            if (cell->allocator->is_default && !allocator->is_default &&
                strstr(missing->text, allocator->library))
                return allocator;
        }
    }
    return cell->allocator;
}

static bool add_rows(struct run_cell *cell, const struct survey *survey,
                     const struct holder_watch *holders, const struct command_outcome *outcome,
                     struct error *error)
{
    struct runner *runner = cell->runner;
    if (!runner->options->records_stacks && outcome->heap.stacks->amount_count) {
        struct named_profile heap = cell_name_stacks(cell, outcome->heap.stacks);
        words_free(&cell->result->wrappers);
        profiles_find_wrappers(runner->study, cell->result, &heap.tree);
        named_profile_free(&heap);
    }
    struct raw_profile profile = {0};
    saving_rows_list(cell->result,
                     &(struct saving_sources){
                         survey, holders, heap_layout_of(allocator_in_use(cell)), &runner->namer,
                         cell->revision ? cell->revision->worktree->root.text : NULL,
                         &cell->result->wrappers},
                     &profile);
    bool added = !runner->study->results.folder || save_profile(cell, &profile, error);
    raw_profile_free(&profile);
    return added;
}

static bool survey_near(struct run_cell *cell, uint64_t peak_bytes, struct error *error)
{
    struct savings_watch *watch = savings_watch_new(peak_bytes);
    struct holder_plan plan = {.allocator = allocator_in_use(cell),
                               .expected_peak_bytes =
                                   result_count(cell->result, METRIC_peak_footprint_bytes)};
    struct command_job job = cell_job(cell, PROBING_STACKS);
    struct command_outcome outcome;
    savings_watch_plan(watch, &plan);
    observers_add(&job.observers, savings_watch_observer(watch));
    job.allocator = plan.allocator;
    job.holders = holder_watch_new(plan);
    job.wipes_blocks = true;
    bool done = cell_execute(cell, &job, &outcome, error);
    if (!done)
        error_prefix(error, "it ran before, but not for --savings");
    else if (savings_watch_survey(watch))
        done = add_rows(cell, savings_watch_survey(watch), job.holders, &outcome, error);
    command_outcome_free(&outcome);
    holder_watch_free(job.holders);
    savings_watch_free(watch);
    return done;
}

bool cell_add_savings(struct run_cell *cell, struct error *error)
{
    const struct savings *savings = &cell->result->savings;
    progress("savings of %s", cell->result->label);
    /* A program whose peak varies may stay below the earlier one. */
    return survey_near(cell, result_count(cell->result, METRIC_peak_footprint_bytes), error) &&
           (savings->footprint_bytes || survey_near(cell, 0, error)) &&
           (savings->footprint_bytes ||
            fail_measurement(error, "the memory of %s could not be read for --savings",
                             cell->result->label));
}
