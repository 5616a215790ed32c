#include "base/notice.h"
#include "base/temporary.h"
#include "base/text.h"
#include "profile/profiles.h"
#include "run/run_cell.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>

struct named_profile cell_name_stacks(const struct run_cell *cell, const struct raw_profile *raw)
{
    return namer_name(&cell->runner->namer, raw,
                      cell->revision ? cell->revision->worktree->root.text : NULL);
}

struct path cell_file_label(const struct run_cell *cell)
{
    return path_of("%zu-%s", cell->number, path_safe_name(cell->result->label).text);
}

bool cell_add_profile(const struct run_cell *cell, struct profile_source source,
                      struct error *error)
{
    struct path label = cell_file_label(cell);
    source.label = label.text;
    if (cell->revision && starts_with(source.program, cell->revision->worktree->root.text))
        source.program += strlen(cell->revision->worktree->root.text) + 1;
    return profiles_add(cell->runner->study, cell->result, &source, error);
}

static bool has_news(const struct command_outcome *probed, enum snapshot snapshot)
{
    const struct heap_use *heap = &probed->heap;
    uint64_t total = raw_profile_total(&heap->stacks[snapshot]);
    if (snapshot == SNAPSHOT_TREE)
        return probed->watched.usage.processes > 1 && total;
    return snapshot == SNAPSHOT_PEAK ? heap->stacks->amount_count : total;
}

static void keep(struct run_cell *cell, enum snapshot snapshot, const struct raw_profile *raw)
{
    double size = (double)raw_profile_total(raw) / (raw->seconds ? raw->seconds : 1);
    array_for_each(struct candidate, known, &cell->candidates[snapshot]) {
        if (known->size == size) {
            known->runs++;
            return;
        }
    }
    *array_push(HEAP_ANALYSIS, &cell->candidates[snapshot]) = (struct candidate){
        size, raw->seconds, 1, cell_name_stacks(cell, raw), path_of("%s", raw->program)};
}

bool cell_keep_stacks(struct run_cell *cell, const struct command_outcome *probed,
                      struct error *error)
{
    const struct heap_use *heap = &probed->heap;
    uint64_t total = raw_profile_total(&heap->stacks[SNAPSHOT_PEAK]);
    if (*probed->profiling_trouble)
        return fail_measurement(error, "%s has no stacks: %s", cell->result->label,
                                probed->profiling_trouble);
    if (total != heap->peak_bytes)
        return fail_measurement(
            error, "the stacks of %s hold %" PRIu64 " bytes, but its peak was %" PRIu64,
            cell->result->label, total, heap->peak_bytes);
    for (enum snapshot snapshot = 0; snapshot < SNAPSHOTS; snapshot++)
        if (has_news(probed, snapshot))
            keep(cell, snapshot, &heap->stacks[snapshot]);
    return true;
}

/* Of two in the middle, the larger. NULL if there is none. */
static const struct candidate *median_of(const struct run_cell *cell, enum snapshot snapshot)
{
    array_for_each(const struct candidate, candidate, &cell->candidates[snapshot]) {
        uint64_t below = 0, all = 0;
        array_for_each(const struct candidate, other, &cell->candidates[snapshot]) {
            below += other->size < candidate->size ? other->runs : 0;
            all += other->runs;
        }
        if (below <= all / 2 && all / 2 < below + candidate->runs)
            return candidate;
    }
    return NULL;
}

void cell_find_wrappers(const struct run_cell *cell)
{
    const struct candidate *peak = median_of(cell, SNAPSHOT_PEAK);
    profiles_find_wrappers(cell->runner->study, cell->result, peak ? &peak->named.tree : NULL);
}

bool cell_add_exact_profile(struct run_cell *cell, struct error *error)
{
    static const struct profile_view views[SNAPSHOTS] = {
        {0}, {"tree", "tree"}, {"end", "process", "end"}, {"growth", "tree", "growth"}};
    bool added = true;
    for (enum snapshot snapshot = 0; added && snapshot < SNAPSHOTS; snapshot++) {
        const struct candidate *best = median_of(cell, snapshot);
        added = !best || cell_add_profile(cell,
                                          (struct profile_source){.program = best->program.text,
                                                                  .named = &best->named,
                                                                  .view = views[snapshot],
                                                                  .seconds = best->seconds},
                                          error);
    }
    return added;
}

static bool add_dump(const struct run_cell *cell, const struct command_job *job,
                     const struct command_outcome *dumped, struct error *error)
{
    const struct profiler *profiler = job->allocator->profiler;
    if (!dumped->has_dump && !dumped->heap.peak_bytes)
        return true;
    if (!dumped->has_dump)
        return fail_measurement(error, "%s has no %s profile: %s", job->name, profiler->name,
                                *dumped->profiling_trouble ? dumped->profiling_trouble
                                                           : "it did not come near its peak again");
    if (dumped->unprofiled_bytes > dumped->heap.peak_bytes / 50)
        warn("the %s profile of %s lacks up to %s that libraries allocated before the profiler "
             "could start",
             profiler->name, job->name, text_bytes(dumped->unprofiled_bytes).text);
    struct named_profile named = cell_name_stacks(cell, dumped->heap.stacks);
    struct path dump = path_of("%s/" DUMP_NAME, job->dump_folder);
    bool added = cell_add_profile(
        cell,
        (struct profile_source){NULL, profiler, dump.text, dumped->heap.stacks->program, &named},
        error);
    named_profile_free(&named);
    return added;
}

bool cell_add_dumped_profile(struct run_cell *cell, const struct allocator *allocator,
                             struct error *error)
{
    /* Beside its final place, to be renamed; by full path, as the command may change folder. */
    const char *folder = cell->runner->study->folder.path;
    struct path parent;
    struct temporary scratch = {0};
    if (!temporary_make_folder(&scratch, realpath(folder, parent.text) ? parent.text : folder,
                               error))
        return false;
    struct command_job job = cell_job(cell, PROBING_COUNT);
    struct command_outcome outcome;
    job.allocator = allocator;
    progress("%s profile of %s", allocator->profiler->name, job.name);
    bool added = cell_execute(cell, &job, &outcome, error);
    job.probing = PROBING_DUMP;
    job.dump_folder = scratch.path;
    job.expected_peak_bytes = outcome.heap.peak_bytes;
    command_outcome_free(&outcome);
    added =
        added && cell_execute(cell, &job, &outcome, error) && add_dump(cell, &job, &outcome, error);
    command_outcome_free(&outcome);
    temporary_remove(&scratch);
    return added;
}
