#include "footprint/calls.h"

#include "process/pagemap.h"

#include <unistd.h>

#define SEARCHED_BYTES (32 * MIB) /* of a range: to look at each page costs less than the call */

static bool has_files(const struct gauge *gauge)
{
    return gauge->files.bytes || gauge->files.changing.count;
}

static bool has_queues(const struct gauge *gauge)
{
    return gauge->queued_bytes > meter_slack(&gauge->meter);
}

bool call_needs_closes(const struct gauge *gauge, const struct trap *trap)
{
    return trap->opens_nameless || gauge->files.nameless_files ||
           (trap->kind == TRAP_UNLINK && has_files(gauge));
}

static struct trap resolve_mapping(struct gauge *gauge, pid_t tid, struct trap trap)
{
    struct descriptor descriptor;
    if (!descriptor_read(tid, trap.fd, &descriptor))
        return trap;
    if (descriptor.is_dev_zero)
        trap.fd = -1;
    else if (!ram_files_include(&gauge->files, tid, &descriptor))
        trap.kind = TRAP_UNMAP;
    return trap;
}

struct trap call_resolve(struct gauge *gauge, struct member *member, pid_t tid, struct trap trap)
{
    struct gauged *process = gauge_process(gauge, member);
    if (trap.kind == TRAP_SET_BREAK && trap.start) {
        uint64_t dropped = subtract_saturating(process->program_break, trap.start);
        process->program_break = trap.start;
        return (struct trap){TRAP_UNMAP, trap.start, .length = dropped};
    }
    if (trap.kind == TRAP_DETACH) {
        ram_mappings_renew(&gauge->files, &process->files, tid);
        return (struct trap){TRAP_UNMAP, trap.start,
                             ram_mappings_extent(&process->files, trap.start),
                             .ends_mapping = true};
    }
    if (trap.kind == TRAP_MAP_SHARED)
        return resolve_mapping(gauge, tid, trap);
    if ((trap.kind == TRAP_CLOSE || trap.kind == TRAP_RESIZE) &&
        !ram_files_has_descriptor(&gauge->files, tid, trap.fd))
        trap.kind = TRAP_NOTHING;
    return trap;
}

struct range_search {
    struct levels release;
    bool counts_files;
};

static void add_page(uint64_t position, uint64_t entry, void *context)
{
    (void)position;
    struct range_search *search = context;
    uint64_t page = (uint64_t)getpagesize();
    search->release.footprint += entry & PAGE_IS_OF_FILE && !search->counts_files ? 0 : page;
    search->release.proportional += page;
}

static struct levels release_of_range(struct gauge *gauge, struct member *member, pid_t tid,
                                      const struct trap *trap)
{
    struct gauged *process = gauge_process(gauge, member);
    struct range_search search = {.counts_files = process->locks_pages};
    if (trap->length > SEARCHED_BYTES ||
        !pagemap_visit(tid, trap->start, trap->length, add_page, &search))
        search.release = (struct levels){trap->length, trap->length};
    search.release.footprint = add_saturating(
        search.release.footprint,
        ram_mappings_look_at(&gauge->files, &process->files, tid, trap->start, trap->length));
    return search.release;
}

/* Its pages of RAM files are seen now or never. */
static struct levels release_of_anything(struct gauge *gauge, struct member *member)
{
    gauge_process(gauge, member)->files.looked_at_bytes = 0;
    gauge_look_at(gauge, member);
    return UNKNOWN_LEVELS;
}

static struct levels release_of_all(struct gauge *gauge, struct member *member)
{
    const struct resident *now = &member->resident;
    release_of_anything(gauge, member);
    if (has_files(gauge) || has_queues(gauge) || pinned_ceiling(now))
        return UNKNOWN_LEVELS;
    if (tree_space(gauge->tree, member->space)->count > 1)
        return (struct levels){0};
    struct walked walked;
    /* A shared page may be kept by this process alone, if the others have freed it lazily. */
    if (gauge_is_alone(gauge, member) || gauge->has_lazy_pages ||
        !proc_walk(member->live_thread, &walked))
        return (struct levels){now->anonymous_bytes + now->swap_bytes + now->page_table_bytes,
                               member->resident_bytes};
    return (struct levels){walked.unshared_bytes + walked.swap_bytes + now->page_table_bytes,
                           walked.unshared_bytes};
}

static struct levels release_of_descriptor(struct gauge *gauge, pid_t tid, const struct trap *trap)
{
    struct descriptor descriptor;
    struct file_key key;
    if (!descriptor_read(tid, trap->fd, &descriptor) ||
        (trap->kind == TRAP_CLOSE && !descriptor.is_nameless) ||
        !ram_files_adopt(&gauge->files, tid, trap->fd, &key))
        return (struct levels){0};
    uint64_t bytes = ram_files_bytes_of(&gauge->files, key);
    return (struct levels){bytes, trap->kind == TRAP_RESIZE ? bytes : 0};
}

struct levels call_release(struct gauge *gauge, struct member *member, pid_t tid,
                           const struct trap *trap)
{
    const struct levels none = {0};
    if (trap_unmaps(trap))
        return release_of_range(gauge, member, tid, trap);
    switch (trap->kind) {
    case TRAP_CLOSE:
    case TRAP_RESIZE:
        return release_of_descriptor(gauge, tid, trap);
    case TRAP_OPEN:
        return trap->truncates && has_files(gauge) ? UNKNOWN_LEVELS : none;
    case TRAP_UNLINK:
    case TRAP_DROP_FILES:
    case TRAP_UNMOUNT:
        ram_files_settle(&gauge->files); /* or a handle of ours may stand in its way */
        return has_files(gauge) || (trap->kind == TRAP_DROP_FILES && has_queues(gauge))
                   ? UNKNOWN_LEVELS
                   : none;
    case TRAP_DROP_PAGES:
        return release_of_anything(gauge, member);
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

/* The list loses a range before the call, since another thread may map it again before we hear. */
static bool start_unmapping(struct gauge *gauge, struct ram_mappings *mappings, struct trap *trap)
{
    trap->cuts_mappings =
        trap->ends_mapping && ram_mappings_find(mappings, trap->start, trap->length);
    if (trap->cuts_mappings) {
        ram_mappings_cut(&gauge->files, mappings, trap->start, trap->length);
        mappings->unmappings_under_way++;
    }
    return trap->cuts_mappings;
}

bool call_note_start(struct gauge *gauge, struct member *member, struct trap *trap)
{
    struct gauged *process = gauge_process(gauge, member);
    process->frees_lazily |= trap->kind == TRAP_FREE_LAZILY;
    gauge->has_lazy_pages |= process->frees_lazily;
    process->locks_pages |= trap->locks_pages;
    gauge->queues.has_resized_pipe |= trap->resizes_pipe;
    if (trap_unmaps(trap))
        meter_note_unmapping(&gauge->meter, member->space, trap->length);
    if (start_unmapping(gauge, &process->files, trap))
        return true;
    switch (trap->kind) {
    case TRAP_REMAP:
        return process->files.list.count;
    case TRAP_DROP_FILES:
        return has_files(gauge);
    case TRAP_OPEN:
    case TRAP_CLOSE:
    case TRAP_RESIZE:
    case TRAP_PUNCH:
    case TRAP_MAP_SHARED:
    case TRAP_ATTACH:
    case TRAP_UNMOUNT:
        return true;
    default:
        return false;
    }
}

static void note_open(struct gauge *gauge, pid_t tid, const struct trap *trap, int fd)
{
    struct descriptor descriptor;
    if (!descriptor_read(tid, fd, &descriptor)) {
        gauge->files.is_incomplete |= !descriptors_can_be_read(tid);
        return;
    }
    if (trap->opens_memfd)
        ram_devices_add(&gauge->files.devices, descriptor.device);
    ram_files_offer(&gauge->files, tid, &descriptor);
}

static void note_mapping(struct gauge *gauge, struct ram_mappings *mappings, pid_t tid,
                         const struct trap *trap, uint64_t address)
{
    struct ram_mapping mapping = {
        .start = address, .end = address + trap->mapping.length, .offset = trap->mapping.offset};
    if (trap->fd < 0)
        mapping.key = ram_files_invent_key(&gauge->files);
    if (trap->fd < 0 || ram_files_adopt(&gauge->files, tid, trap->fd, &mapping.key))
        ram_mappings_add(&gauge->files, mappings, mapping);
    else
        mappings->is_stale = true;
}

void call_note_end(struct gauge *gauge, struct member *member, pid_t tid, const struct trap *trap,
                   int64_t result)
{
    struct ram_files *files = &gauge->files;
    struct ram_mappings *mappings = &gauge_process(gauge, member)->files;
    struct file_key key;
    mappings->unmappings_under_way -= trap->cuts_mappings;
    mappings->is_stale |= trap->cuts_mappings && result < 0;
    switch (result < 0 ? TRAP_NOTHING : trap->kind) {
    case TRAP_OPEN:
        note_open(gauge, tid, trap, (int)result);
        break;
    case TRAP_RESIZE:
        ram_files_adopt(files, tid, trap->fd, &key);
        break;
    case TRAP_MAP_SHARED:
        note_mapping(gauge, mappings, tid, trap, (uint64_t)result);
        break;
    case TRAP_REMAP:
        ram_mappings_move(files, mappings, &trap->mapping, (uint64_t)result);
        break;
    case TRAP_PUNCH:
        ram_mappings_punch(files, mappings, trap->start, trap->length);
        break;
    case TRAP_ATTACH:
        mappings->is_stale = true;
        break;
    case TRAP_UNMOUNT:
        ram_devices_forget(&files->devices);
        break;
    default:
        break;
    }
    ram_files_settle(files);
}
