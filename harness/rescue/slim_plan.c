#include "rescue/slim_plan.h"

#include "base/sort.h"
#include "replay/attribution.h"

#define NOT_KEPT UINT32_MAX

struct planner {
    struct slim_plan *plan;
    const struct replay *replay;
    const struct batch *batch;
};

void slim_plan_free(struct slim_plan *plan)
{
    array_free(HEAP_ANALYSIS, &plan->processes);
    table_free(&plan->needs);
}

static struct lineage *lineage_of(struct slim_plan *plan, uint32_t process)
{
    while (plan->processes.count <= process)
        *array_push(HEAP_ANALYSIS, &plan->processes) = (struct lineage){0, NOT_KEPT};
    return &plan->processes.items[process];
}

/* An ancestor's id is always the smaller. */
static void keep_forks(struct slim_plan *plan, uint32_t process, uint32_t ancestor)
{
    while (process > ancestor) {
        struct lineage *lineage = lineage_of(plan, process);
        if (lineage->inherits_from <= ancestor)
            return;
        lineage->inherits_from = ancestor;
        process = lineage->parent;
    }
}

static bool can_be_announced_again(const struct mapbench_mapping *mapping)
{
    /*
     * For a JIT region perf would print the parent's map file but read the child's. And it picks
     * a 32-bit task's vdso by looking at the task's other maps.
     */
    return ((const struct dso *)mapping->dso)->kind != DSO_JIT && !dso_is_32_bit_vdso(mapping->dso);
}

/* Tools differ in which mode they assume for an address, so every one is tried as a user's. */
static void note_address(const struct planner *planner, const struct thread *thread,
                         uint64_t address)
{
    struct slim_plan *plan = planner->plan;
    struct location location = replay_locate(planner->replay, thread, CPUMODE_USER, address);
    plan->attribution = attribution_mix_location(plan->attribution, location);

    const struct mapbench_mapping *mapping = location.mapping;
    uint32_t process = thread->process->id;
    if (!mapping || mapping->origin == process)
        return;
    if (!can_be_announced_again(mapping)) {
        keep_forks(plan, process, mapping->origin);
        return;
    }
    struct need need = {process,
                        mapping->start,
                        mapping->end,
                        mapping->pgoff,
                        ((const struct dso *)mapping->dso)->index,
                        mapping->prot,
                        mapping->flags,
                        mapping->origin};
    if (!table_find(&plan->needs, &need))
        *(struct need *)table_put(&plan->needs, &need) = need;
}

static void note_sample(const struct planner *planner, const struct sample *sample)
{
    struct slim_plan *plan = planner->plan;
    plan->attribution = hash_mix(hash_mix(plan->attribution, sample->time_ns), sample->attr);
    plan->attribution = attribution_mix_sample(plan->attribution, sample);
    note_address(planner, sample->thread, sample->ip);
    for (uint32_t i = 0; i < sample->depth; i++)
        note_address(planner, sample->thread, sample->frames[i].address);
}

/* What a sample's record names besides its stack. Older tools resolve even a deferred one now. */
static void note_record(const struct planner *planner, const struct thread *thread,
                        const struct sample_event *record)
{
    note_address(planner, thread, record->ip);
    note_address(planner, thread, record->data_address);
    for (struct cursor branches = record->branches; branches.left; cursor_u64(&branches)) {
        note_address(planner, thread, cursor_u64(&branches));
        note_address(planner, thread, cursor_u64(&branches));
    }
    /* An unwinder may end up in any map. */
    if (record->has_user_stack && !planner->plan->binaries)
        keep_forks(planner->plan, thread->process->id, 0);
    planner->plan->has_user_stacks |= record->has_user_stack;
}

bool slim_at_process_fork(const struct batch *batch)
{
    const struct event *event = batch->event;
    return event->kind == EVENT_FORK && !event->fork.flagged &&
           event->pid != event->fork.parent_pid && batch->thread->process->threads == 1;
}

static void note_fork(const struct planner *planner)
{
    struct slim_plan *plan = planner->plan;
    const struct batch *batch = planner->batch;
    const struct event *event = batch->event;
    const struct thread *parent = replay_find_thread(planner->replay, event->fork.parent_tid);
    uint32_t child = batch->thread->process->id, source = parent ? parent->process->id : 0;
    if (slim_at_process_fork(batch))
        lineage_of(plan, child)->parent = source < child ? source : 0;
    else if (source != child && !event->fork.flagged)
        keep_forks(plan, source, 0); /* its maps all go into an existing process */
}

static int by_process(const void *left, const void *right, void *context)
{
    (void)context;
    const struct need *a = left, *b = right;
    return a->process != b->process ? ORDER(a->process, b->process) : ORDER(a->start, b->start);
}

bool slim_plan_make(struct slim_plan *plan, const char *trace,
                    const struct symbol_options *binaries, struct error *error)
{
    *plan = (struct slim_plan){.needs = TABLE_OF(HEAP_ANALYSIS, struct need, end),
                               .binaries = binaries};
    struct replay *replay = replay_open(trace, STRATEGY_LEAN, REPLAY_RECORDS, error);
    if (!replay)
        return false;
    replay_locate_stacks(replay, binaries);
    for (struct planner planner = {.plan = plan, .replay = replay};
         (planner.batch = replay_next(replay, error));) {
        const struct event *event = planner.batch->event;
        batch_for_each(sample, planner.batch)
            note_sample(&planner, sample);
        if (event->kind == EVENT_SAMPLE && planner.batch->thread)
            note_record(&planner, planner.batch->thread, &event->sample);
        else if (event->kind == EVENT_FORK)
            note_fork(&planner);
    }
    struct replay_totals totals = replay_totals(replay);
    plan->stats = totals.trace;
    plan->unwound = totals.unwound;
    plan->inherited_maps = totals.inherited_maps;
    replay_close(replay);
    table_seal(&plan->needs);
    sort(plan->needs.items, plan->needs.count, plan->needs.item_size, by_process, NULL);
    return !error->kind;
}

static uint32_t inherits_from(const struct slim_plan *plan, uint64_t process)
{
    return process < plan->processes.count ? plan->processes.items[process].inherits_from
                                           : NOT_KEPT;
}

bool slim_plan_keeps_fork(const struct slim_plan *plan, uint32_t process)
{
    return inherits_from(plan, process) != NOT_KEPT;
}

bool slim_plan_inherits(const struct slim_plan *plan, const struct need *need)
{
    return inherits_from(plan, need->process) <= need->origin;
}
