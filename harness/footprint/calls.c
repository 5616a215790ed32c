#include "footprint/calls.h"

#include "process/pagemap.h"

#include <unistd.h>

#define SEARCHED_BYTES (32 * MIB) /* of a range: to look at each page costs less than the call */

struct trap call_resolve(struct gauge *gauge, struct member *member, pid_t tid, struct trap trap)
{
    struct gauged *process = gauge_process(gauge, member);
    if (trap.kind == TRAP_SET_BREAK && trap.start) {
        uint64_t dropped = subtract_saturating(process->program_break, trap.start);
        process->program_break = trap.start;
        return (struct trap){TRAP_UNMAP, trap.start, .length = dropped};
    }
    if (trap.kind == TRAP_CLOSE && !ram_files_has_descriptor(&gauge->files, tid, (int)trap.start))
        trap.kind = TRAP_NOTHING;
    return trap;
}

static void add_page(uint64_t position, uint64_t entry, void *context)
{
    (void)position;
    struct levels *release = context;
    release->footprint += entry & PAGE_IS_OF_FILE ? 0 : (uint64_t)getpagesize();
    release->proportional += (uint64_t)getpagesize();
}

static bool overlaps(const struct trap *trap, const struct holding_of_file *holding)
{
    return trap->length && trap->start < holding->end &&
           holding->start < add_saturating(trap->start, trap->length);
}

/* Its pages of RAM files are seen now or never. */
static struct levels release_of_files(struct gauge *gauge, struct member *member)
{
    gauge_look_at(gauge, member);
    return UNKNOWN_LEVELS;
}

static struct levels release_of_range(struct gauge *gauge, struct member *member, pid_t tid,
                                      const struct trap *trap)
{
    const struct file_holdings *files = &gauge_process(gauge, member)->files;
    if (files->maps_are_stale)
        gauge_look_at(gauge, member);
    array_for_each(const struct holding_of_file, holding, &files->list) {
        if (overlaps(trap, holding))
            return release_of_files(gauge, member);
    }
    struct levels release = {0};
    if (trap->length <= SEARCHED_BYTES &&
        pagemap_visit(tid, trap->start, trap->length, add_page, &release))
        return release;
    return (struct levels){trap->length, trap->length};
}

static struct levels release_of_all(struct gauge *gauge, struct member *member)
{
    struct gauged *process = gauge_process(gauge, member);
    const struct resident *now = &member->resident;
    process->files.descriptors_are_stale |= process->has_opened_files;
    gauge_look_at(gauge, member);
    if (process->files.list.count)
        return UNKNOWN_LEVELS;
    if (tree_space(gauge->tree, member->space)->count > 1)
        return (struct levels){0};
    struct walked walked;
    if (gauge_is_alone(gauge, member) || !proc_walk(member->live_thread, &walked))
        return (struct levels){now->anonymous_bytes + now->swap_bytes + now->page_table_bytes,
                               member->resident_bytes};
    return (struct levels){walked.unshared_bytes + walked.swap_bytes + now->page_table_bytes,
                           walked.unshared_bytes};
}

struct levels call_release(struct gauge *gauge, struct member *member, pid_t tid,
                           const struct trap *trap)
{
    const struct levels none = {0};
    if (trap_unmaps(trap))
        return release_of_range(gauge, member, tid, trap);
    switch (trap->kind) {
    case TRAP_CLOSE:
        gauge_process(gauge, member)->files.descriptors_are_stale = true;
        return release_of_files(gauge, member);
    case TRAP_OPEN:
        return trap->truncates && gauge->files.bytes ? release_of_files(gauge, member) : none;
    case TRAP_DROP_FILES:
        gauge_look_at(gauge, member);
        return gauge->files.bytes ? UNKNOWN_LEVELS : none;
    case TRAP_EXEC:
    case TRAP_EXIT:
        return release_of_all(gauge, member);
    default:
        return none;
    }
}

bool call_unsettles(const struct gauge *gauge, const struct member *member, const struct trap *trap)
{
    if (trap->kind == TRAP_FORK)
        return true;
    return !member->shares_parents_memory && !gauge_is_alone(gauge, member) &&
           (trap->kind == TRAP_EXEC || trap->kind == TRAP_EXIT ||
            (trap_unmaps(trap) && trap->length > meter_slack(&gauge->meter)));
}

static bool changes_mapped_files(const struct gauged *process, const struct trap *trap)
{
    bool does = trap->kind == TRAP_MAP_SHARED || trap->kind == TRAP_DROP_FILES;
    array_for_each(const struct holding_of_file, holding, &process->files.list) {
        does |= holding->fd < 0 &&
                (trap->kind == TRAP_REMAP || (trap->kind == TRAP_UNMAP && overlaps(trap, holding)));
    }
    return does;
}

bool call_note_start(struct gauge *gauge, struct member *member, const struct trap *trap)
{
    struct gauged *process = gauge_process(gauge, member);
    process->frees_lazily |= trap->kind == TRAP_FREE_LAZILY;
    if (trap_unmaps(trap))
        meter_note_unmapping(&gauge->meter, member->space, trap->length);
    return trap->kind == TRAP_OPEN || trap->kind == TRAP_CLOSE || trap->kind == TRAP_PUNCH ||
           changes_mapped_files(process, trap);
}

void call_note_end(struct gauge *gauge, struct member *member, pid_t tid, const struct trap *trap,
                   int64_t result)
{
    struct gauged *process = gauge_process(gauge, member);
    struct file_holdings *files = &process->files;
    files->maps_are_stale |= changes_mapped_files(process, trap);
    files->descriptors_are_stale |= trap->kind == TRAP_CLOSE ||
                                    (trap->kind == TRAP_DROP_FILES && files->list.count) ||
                                    (trap->kind == TRAP_OPEN && result >= 0 &&
                                     ram_files_has_descriptor(&gauge->files, tid, (int)result));
    process->has_opened_files |= files->descriptors_are_stale;
    if (trap->kind == TRAP_PUNCH && !result) {
        ram_files_punch(&gauge->files, files, trap->start, trap->length);
        files->seen_resident_bytes = UINT64_MAX;
    }
}
