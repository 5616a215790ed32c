#include "footprint/gauge.h"

#include "footprint/roles.h"

#include <unistd.h>

#define SMALL_BYTES (8 * MIB) /* of RSS: walking its page tables costs next to nothing */

struct gauged *gauge_process(const struct gauge *gauge, const struct member *member)
{
    return table_find(&gauge->processes, &member->pid);
}

bool gauge_is_alone(const struct gauge *gauge, const struct member *member)
{
    return meter_is_alone(&gauge->meter, member->space);
}

void gauge_look_at(struct gauge *gauge, struct member *member)
{
    if (tree_sample_member(gauge->tree, member))
        ram_files_look(&gauge->files, &gauge_process(gauge, member)->files, member->live_thread,
                       &member->resident);
}

static uint64_t run_time(void *context, uint64_t number)
{
    const struct space_users *space = tree_space(((struct gauge *)context)->tree, number);
    return space->count > 1 ? 0 : proc_cpu_ns(space->owner);
}

static struct counters count(void *context, uint64_t space, bool is_alone)
{
    struct gauge *gauge = context;
    struct member *member = tree_owner(gauge->tree, space);
    uint64_t faults = is_alone ? 0 : proc_faults(member->pid);
    gauge_look_at(gauge, member);
    const struct resident *now = &member->resident;
    return (struct counters){now->anonymous_bytes + now->swap_bytes,
                             now->file_bytes + now->shared_bytes, now->page_table_bytes, faults};
}

/* A large process that shares no anonymous page is followed by its counters, which cost less. */
static bool can_skip_walk(const struct gauge *gauge, const struct member *member, bool is_alone)
{
    const struct gauged *process = gauge_process(gauge, member);
    const struct resident *now = &member->resident, *then = &process->when_walked;
    uint64_t files = now->file_bytes + now->shared_bytes,
             before = then->file_bytes + then->shared_bytes;
    return is_alone && process->was_walked_alone && !process->frees_lazily &&
           member->resident_bytes > SMALL_BYTES &&
           MAX(files, before) - MIN(files, before) <= meter_slack(&gauge->meter);
}

static struct walked walk_or_count(struct gauge *gauge, struct member *member, bool is_alone)
{
    struct gauged *process = gauge_process(gauge, member);
    const struct resident *now = &member->resident;
    if (!can_skip_walk(gauge, member, is_alone)) {
        process->when_walked = *now;
        process->was_walked_alone = is_alone;
        if (proc_walk(member->live_thread, &process->walked))
            return process->walked;
        process->walked = (struct walked){0};
        process->was_walked_alone = false;
        if (!tree_sample_member(gauge->tree, member)) /* it has just ended */
            return process->walked;
        /* Its counters are right if it shares nothing; otherwise they are only an upper bound. */
        gauge->record->has_unread_process = true;
        gauge->record->has_unread_family |= !is_alone;
        if (!is_alone)
            return process->walked;
    }
    struct walked walked = process->walked;
    uint64_t rise = now->anonymous_bytes - walked.proportional.anonymous_bytes;
    walked.proportional.bytes += rise;
    walked.unshared_bytes += rise;
    walked.proportional.anonymous_bytes = walked.anonymous_bytes = now->anonymous_bytes;
    walked.swap_bytes = now->swap_bytes;
    return walked;
}

static struct share walk(void *context, uint64_t space, bool is_alone)
{
    struct gauge *gauge = context;
    struct member *member = tree_owner(gauge->tree, space);
    struct walked walked = walk_or_count(gauge, member, is_alone);
    uint64_t kept = subtract_saturating(walked.proportional.anonymous_bytes, walked.lazy_bytes);
    uint64_t own =
        is_alone ? kept : MIN(proc_private_anonymous(member->live_thread, &walked), kept);
    return (struct share){
        .reading = {{{[PART_PRIVATE] = own,
                      [PART_INHERITED] = kept - own,
                      [PART_PAGE_TABLES] = member->resident.page_table_bytes,
                      [PART_SWAP] = walked.swap_bytes}},
                    walked.proportional},
        .divided = {kept - own + (is_alone ? 0 : walked.swap_bytes),
                    subtract_saturating(walked.proportional.bytes, walked.unshared_bytes)},
        .anonymous_bytes = walked.proportional.anonymous_bytes + walked.swap_bytes,
        .private_bytes = own};
}

static struct footprint common(void *context)
{
    return (struct footprint){{[PART_SHMEM] = ((struct gauge *)context)->files.bytes}};
}

void gauge_init(struct gauge *gauge, struct tree *tree, struct footprint_record *record)
{
    struct meter_source source = {gauge, run_time, count, walk, common};
    *gauge =
        (struct gauge){tree, record, meter_new(source, (uint64_t)getpagesize()), ram_files_new(),
                       TABLE_OF(HEAP_ANALYSIS, struct gauged, was_walked_alone)};
}

void gauge_free(struct gauge *gauge)
{
    for (size_t i = 0; i < gauge->processes.count; i++)
        ram_files_drop(&gauge->files, &((struct gauged *)table_at(&gauge->processes, i))->files);
    table_free(&gauge->processes);
    ram_files_free(&gauge->files);
    meter_free(&gauge->meter);
}

void gauge_note_birth(struct gauge *gauge, struct member *parent, struct member *child)
{
    struct gauged *born = table_put(&gauge->processes, &child->pid);
    if (!parent) {
        meter_note_exec(&gauge->meter, child->space);
        return;
    }
    const struct gauged *from = gauge_process(gauge, parent);
    if (from->files.maps_are_stale || from->files.descriptors_are_stale)
        gauge_look_at(gauge, parent);
    *born =
        (struct gauged){child->pid, .files = ram_files_inherit(&gauge->files, &from->files),
                        .program_break = from->program_break, .frees_lazily = from->frees_lazily,
                        .has_opened_files = from->has_opened_files};
    if (!child->shares_parents_memory)
        meter_note_fork(&gauge->meter, parent->space, child->space);
}

void gauge_note_departure(struct gauge *gauge, struct member *member, bool is_exec)
{
    struct gauged *process = gauge_process(gauge, member);
    if (tree_space(gauge->tree, member->space)->count == 1)
        meter_note_end(&gauge->meter, member->space);
    if (is_exec)
        return; /* its descriptors outlive that */
    ram_files_drop(&gauge->files, &process->files);
    table_remove(&gauge->processes, process);
}

void gauge_note_exec(struct gauge *gauge, struct member *member)
{
    struct gauged *process = gauge_process(gauge, member);
    *process = (struct gauged){member->pid, .files = process->files};
    process->files.maps_are_stale = process->files.descriptors_are_stale =
        process->files.list.count;
    meter_note_exec(&gauge->meter, member->space);
}

void gauge_note_unseen_calls(struct gauge *gauge, struct member *member)
{
    struct gauged *process = gauge_process(gauge, member);
    process->files.maps_are_stale = process->files.list.count || member->resident.shared_bytes;
    process->files.descriptors_are_stale = process->frees_lazily = true;
}

struct reading gauge_read(struct gauge *gauge, bool is_thorough)
{
    struct tree *tree = gauge->tree;
    struct reading reading = meter_read(&gauge->meter, is_thorough);
    gauge->record->has_unread_file |= gauge->files.is_incomplete;
    /* Workers that all tidy up at once copy what they shared, by more or less as they happen to
     * overlap. That is the doing of our signal. */
    if (!tree->was_told_to_stop &&
        footprint_record_add(gauge->record, &reading, tree_seconds(tree), tree->is_past_final))
        roles_list(tree, &gauge->meter, gauge->record);
    return reading;
}
