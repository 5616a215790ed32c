#include "footprint/meter.h"

#include "base/clock.h"
#include "footprint/roles.h"
#include "process/pagemap.h"

#include <unistd.h>

#define SLACK_PER_PROCESS (64 * KIB)
#define SLACK_FLOOR_MAX (512 * KIB)
#define SMALL_BYTES (8 * MIB)     /* of RSS: walking its page tables costs next to nothing */
#define SEARCHED_BYTES (32 * MIB) /* of a range: likewise */
#define FAULT_AROUND_BYTES (64 * KIB)

enum {
    SLACK_SHARE = 200,
    FEW_PROCESSES = 16
};

static uint64_t page_bytes(void)
{
    return (uint64_t)getpagesize();
}

struct meter meter_new(struct tree *tree)
{
    return (struct meter){tree, ram_files_new(), .events = proc_page_events()};
}

void meter_free(struct meter *meter)
{
    tree_for_each(member, meter->tree)
        ram_files_drop(&meter->files, &member->files);
    ram_files_free(&meter->files);
}

static struct levels peaks_of(const struct meter *meter)
{
    const struct usage *usage = meter->tree->usage;
    return (struct levels){footprint_total(&usage->peak_footprint), usage->peak_tree.bytes};
}

static uint64_t slack_beside(const struct meter *meter, uint64_t peak)
{
    return MAX(peak / SLACK_SHARE,
               MIN(meter->tree->members.count * SLACK_PER_PROCESS, SLACK_FLOOR_MAX));
}

static uint64_t less(uint64_t amount, uint64_t part)
{
    return amount - MIN(amount, part);
}

static uint64_t own_bytes(const struct resident *resident)
{
    return resident->anonymous_bytes + resident->swap_bytes;
}

static void look_at(struct meter *meter, struct member *member)
{
    if (tree_sample_member(meter->tree, member))
        ram_files_look(&meter->files, &member->files, member->live_thread, &member->resident);
}

/* From here on, the member's growth is counted afresh. */
static void set_anchor(struct member *member, uint64_t faults, uint64_t shared_bytes)
{
    member->anchor = (struct anchor){own_bytes(&member->resident), faults, shared_bytes, 0};
}

/*
 * The most that a family has grown through one member. RSS does not show a shared page that is
 * copied, and falls for one that is unmapped though others keep it.
 */
static uint64_t growth_of(const struct member *member, uint64_t faults)
{
    const struct anchor *anchor = &member->anchor;
    uint64_t unshared = less(faults, anchor->faults) * page_bytes() + anchor->unmapped_bytes;
    return own_bytes(&member->resident) - anchor->bytes + MIN(unshared, anchor->shared_bytes);
}

static struct levels take_ceiling(struct meter *meter)
{
    struct tree *tree = meter->tree;
    uint64_t anonymous = 0, tables = 0, files = meter->proportional_file_bytes;
    tree_for_each(member, tree) {
        if (member->shares_parents_memory)
            continue;
        look_at(meter, member);
        const struct resident *now = &member->resident;
        anonymous += tree_is_alone(tree, member)
                         ? own_bytes(now)
                         : growth_of(member, proc_faults(member->pid)) + member->walked.lazy_bytes;
        tables += now->page_table_bytes;
        files += less(now->file_bytes + now->shared_bytes,
                      member->when_walked.file_bytes + member->when_walked.shared_bytes);
    }
    for (size_t i = 0; i < tree->families.count; i++) {
        const struct family *family = table_at(&tree->families, i);
        anonymous += family->members > 1 ? family->anchored_bytes : 0;
    }
    anonymous = (int64_t)anonymous < 0 ? 0 : anonymous;
    return (struct levels){anonymous + tables + meter->files.bytes, anonymous + files};
}

static bool is_below_peaks(const struct meter *meter, struct levels levels)
{
    struct levels peaks = peaks_of(meter);
    return levels.footprint <= peaks.footprint + slack_beside(meter, peaks.footprint) &&
           levels.proportional <= peaks.proportional + slack_beside(meter, peaks.proportional);
}

/* In a large tree, the machine's own counters spare a look at every process. */
static bool may_be_at_peak(struct meter *meter)
{
    if (meter->tree->members.count > FEW_PROCESSES) {
        struct page_events now = proc_page_events();
        uint64_t allocated = (now.allocations - meter->events.allocations) * page_bytes(),
                 mapped = (now.faults - meter->events.faults) * FAULT_AROUND_BYTES;
        struct levels most = {meter->ceiling.footprint + allocated,
                              meter->ceiling.proportional + allocated + mapped};
        if (meter->trusts_events && is_below_peaks(meter, most))
            return false;
        /* Some sandboxes only pretend to have them. */
        meter->trusts_events |= allocated && mapped;
        meter->events = now;
    }
    meter->ceiling = take_ceiling(meter);
    return !is_below_peaks(meter, meter->ceiling);
}

static void add_page(uint64_t position, uint64_t entry, void *context)
{
    (void)position;
    struct levels *fall = context;
    fall->footprint += entry & PAGE_IS_OF_FILE ? 0 : page_bytes();
    fall->proportional += page_bytes();
}

static bool overlaps(const struct trap *trap, const struct holding_of_file *holding)
{
    return trap->length && trap->start < holding->end &&
           holding->start < add_saturating(trap->start, trap->length);
}

static struct levels fall_by_range(struct meter *meter, struct member *member, pid_t tid,
                                   struct trap *trap)
{
    struct levels fall = {0};
    array_for_each(const struct holding_of_file, holding, &member->files.list) {
        if (overlaps(trap, holding))
            return (struct levels){UINT64_MAX, UINT64_MAX};
    }
    if (!trap->length || (trap->length <= SEARCHED_BYTES &&
                          pagemap_visit(tid, trap->start, trap->length, add_page, &fall)))
        return fall;
    tree_sample_member(meter->tree, member);
    return (struct levels){MIN(trap->length, own_bytes(&member->resident)) +
                               member->resident.page_table_bytes,
                           MIN(trap->length, member->resident_bytes)};
}

static struct levels fall_by_departure(struct meter *meter, struct member *member)
{
    member->files.descriptors_are_stale |= member->has_opened_files;
    look_at(meter, member);
    if (member->files.list.count)
        return (struct levels){UINT64_MAX, UINT64_MAX};
    if (member->shares_parents_memory)
        return (struct levels){0};
    uint64_t tables = member->resident.page_table_bytes;
    struct walked walked;
    if (tree_is_alone(meter->tree, member) || !proc_walk(member->live_thread, &walked))
        return (struct levels){own_bytes(&member->resident) + tables, member->resident_bytes};
    member->leaving.freed_bytes =
        less(walked.unshared_bytes, member->resident.file_bytes - MIN(member->resident.file_bytes,
                                                                      walked.shared_clean_bytes));
    return (struct levels){walked.unshared_bytes + walked.swap_bytes + tables,
                           walked.unshared_bytes};
}

/* The most that the call can give back. */
static struct levels fall_by(struct meter *meter, struct member *member, pid_t tid,
                             struct trap *trap)
{
    const struct levels unknown = {UINT64_MAX, UINT64_MAX}, none = {0};
    switch (trap->kind) {
    case TRAP_SET_BREAK:
        if (!trap->start)
            return none;
        *trap = (struct trap){TRAP_UNMAP, trap->start, less(member->program_break, trap->start)};
        member->program_break = trap->start;
        __attribute__((fallthrough));
    case TRAP_UNMAP:
    case TRAP_REMAP:
    case TRAP_FREE_LAZILY:
    case TRAP_PUNCH:
    case TRAP_MAP_SHARED:
        if (member->files.maps_are_stale && trap->length)
            look_at(meter, member);
        return fall_by_range(meter, member, tid, trap);
    case TRAP_CLOSE:
        if (!ram_files_has_descriptor(&meter->files, tid, (int)trap->start)) {
            trap->kind = TRAP_NOTHING;
            return none;
        }
        member->files.descriptors_are_stale = true;
        return unknown;
    case TRAP_OPEN:
        return trap->truncates && meter->files.bytes ? unknown : none;
    case TRAP_DROP_FILES:
        look_at(meter, member);
        return meter->files.bytes ? unknown : none;
    case TRAP_EXEC:
    case TRAP_EXIT:
        return fall_by_departure(meter, member);
    default:
        return none;
    }
}

bool meter_needs_reading(struct meter *meter, struct member *member, pid_t tid, struct trap *trap,
                         bool is_reading_due)
{
    struct levels fall = fall_by(meter, member, tid, trap), *unread = &meter->unread_falls;
    struct levels peaks = peaks_of(meter);
    if (!fall.footprint && !fall.proportional)
        return false;
    if (fall.footprint == UINT64_MAX)
        look_at(meter, member); /* its pages of RAM files are seen now or never */
    unread->footprint = add_saturating(unread->footprint, fall.footprint);
    unread->proportional = add_saturating(unread->proportional, fall.proportional);
    if (unread->footprint <= slack_beside(meter, peaks.footprint) &&
        unread->proportional <= slack_beside(meter, peaks.proportional))
        return false;
    *unread = (struct levels){0};
    return is_reading_due || may_be_at_peak(meter);
}

bool meter_is_unsettled_by(const struct meter *meter, const struct member *member,
                           const struct trap *trap)
{
    if (trap->kind == TRAP_FORK)
        return true;
    return !member->shares_parents_memory && !tree_is_alone(meter->tree, member) &&
           (trap->kind == TRAP_EXEC || trap->kind == TRAP_EXIT ||
            (trap_unmaps(trap) && trap->length > slack_beside(meter, peaks_of(meter).footprint)));
}

static bool changes_mapped_files(const struct member *member, const struct trap *trap)
{
    bool does = trap->kind == TRAP_MAP_SHARED || trap->kind == TRAP_DROP_FILES;
    array_for_each(const struct holding_of_file, holding, &member->files.list) {
        does |= holding->fd < 0 &&
                (trap->kind == TRAP_REMAP || (trap->kind == TRAP_UNMAP && overlaps(trap, holding)));
    }
    return does;
}

bool meter_awaits_end_of(const struct member *member, const struct trap *trap)
{
    return trap->kind == TRAP_OPEN || trap->kind == TRAP_CLOSE || trap->kind == TRAP_PUNCH ||
           changes_mapped_files(member, trap);
}

void meter_note_start(struct meter *meter, struct member *member, const struct trap *trap)
{
    member->frees_lazily |= trap->kind == TRAP_FREE_LAZILY;
    if (trap_unmaps(trap))
        member->anchor.unmapped_bytes += MIN(trap->length, member->anchor.shared_bytes);
    if ((trap->kind != TRAP_EXIT && trap->kind != TRAP_EXEC) || member->shares_parents_memory)
        return;
    if (tree_is_alone(meter->tree, member))
        member->leaving.freed_bytes = member->resident.anonymous_bytes;
    else
        member->leaving.growth_bytes = growth_of(member, proc_faults(member->pid));
}

void meter_note_end(struct meter *meter, struct member *member, pid_t tid, const struct trap *trap,
                    int64_t result)
{
    struct file_holdings *files = &member->files;
    files->maps_are_stale |= changes_mapped_files(member, trap);
    files->descriptors_are_stale |= trap->kind == TRAP_CLOSE ||
                                    (trap->kind == TRAP_DROP_FILES && files->list.count) ||
                                    (trap->kind == TRAP_OPEN && result >= 0 &&
                                     ram_files_has_descriptor(&meter->files, tid, (int)result));
    member->has_opened_files |= files->descriptors_are_stale;
    if (trap->kind == TRAP_PUNCH && !result) {
        ram_files_punch(&meter->files, files, trap->start, trap->length);
        files->seen_resident_bytes = UINT64_MAX;
    }
}

void meter_note_fork(struct meter *meter, struct member *parent, struct member *child)
{
    if (parent->files.maps_are_stale || parent->files.descriptors_are_stale)
        look_at(meter, parent);
    child->has_opened_files = parent->has_opened_files;
    child->files = ram_files_inherit(&meter->files, &parent->files);
    if (child->shares_parents_memory)
        return;
    tree_sample_member(meter->tree, parent);
    struct family *family = tree_family(meter->tree, parent);
    uint64_t faults = proc_faults(parent->pid), bytes = own_bytes(&parent->resident);
    family->anchored_bytes =
        family->members > 2 ? family->anchored_bytes + growth_of(parent, faults) : bytes;
    set_anchor(parent, faults, bytes);
    child->anchor = (struct anchor){bytes, .shared_bytes = bytes};
    child->program_break = parent->program_break;
    child->frees_lazily = parent->frees_lazily;
}

void meter_note_departure(struct meter *meter, struct member *member)
{
    ram_files_drop(&meter->files, &member->files);
    if (member->shares_parents_memory)
        return;
    /* Its growth stays in the family's ceiling, but for what was its alone. */
    if (!tree_is_alone(meter->tree, member))
        tree_family(meter->tree, member)->anchored_bytes +=
            member->leaving.growth_bytes - member->leaving.freed_bytes;
    meter->ceiling.footprint = less(meter->ceiling.footprint, member->leaving.freed_bytes);
    meter->ceiling.proportional = less(meter->ceiling.proportional, member->leaving.freed_bytes);
}

/* A large process that shares no anonymous page is followed by its counters, which cost less. */
static bool can_skip_walk(const struct meter *meter, const struct member *member)
{
    const struct resident *now = &member->resident, *then = &member->when_walked;
    uint64_t files = now->file_bytes + now->shared_bytes,
             before = then->file_bytes + then->shared_bytes;
    return tree_is_alone(meter->tree, member) && member->was_walked_alone &&
           !member->frees_lazily && member->resident_bytes > SMALL_BYTES &&
           MAX(files, before) - MIN(files, before) <= member->resident_bytes / SLACK_SHARE;
}

static struct walked walk(struct meter *meter, struct member *member)
{
    const struct resident *now = &member->resident;
    bool is_alone = tree_is_alone(meter->tree, member);
    if (!can_skip_walk(meter, member)) {
        member->when_walked = *now;
        member->was_walked_alone = is_alone;
        if (proc_walk(member->live_thread, &member->walked))
            return member->walked;
        /* Its counters are right if it shares nothing; otherwise they are only an upper bound. */
        meter->tree->usage->has_unread_process |= member->resident_bytes > 0;
        meter->tree->usage->has_unread_family |= member->resident_bytes > 0 && !is_alone;
        member->walked = (struct walked){0};
        member->was_walked_alone = false;
        if (!is_alone)
            return member->walked;
    }
    struct walked walked = member->walked;
    walked.proportional.bytes += now->anonymous_bytes - walked.proportional.anonymous_bytes;
    walked.proportional.anonymous_bytes = walked.anonymous_bytes = now->anonymous_bytes;
    walked.swap_bytes = now->swap_bytes;
    return walked;
}

static void add_member(struct meter *meter, struct member *member, struct reading *reading)
{
    look_at(meter, member);
    bool is_alone = tree_is_alone(meter->tree, member);
    uint64_t faults = is_alone ? 0 : proc_faults(member->pid);
    struct walked walked = walk(meter, member);
    uint64_t share = less(walked.proportional.anonymous_bytes, walked.lazy_bytes);
    uint64_t own =
        is_alone ? share : MIN(proc_private_anonymous(member->live_thread, &walked), share);
    member->footprint = (struct footprint){
        {own, share - own, 0, member->resident.page_table_bytes, walked.swap_bytes}};
    for (size_t part = 0; part < FOOTPRINT_PARTS; part++)
        reading->footprint.parts[part] += member->footprint.parts[part];
    reading->proportional.bytes += walked.proportional.bytes;
    reading->proportional.anonymous_bytes += walked.proportional.anonymous_bytes;
    tree_family(meter->tree, member)->anchored_bytes += share + walked.swap_bytes;
    set_anchor(member, faults, less(own_bytes(&member->resident), own));
}

struct reading meter_read(struct meter *meter)
{
    struct tree *tree = meter->tree;
    struct usage *usage = tree->usage;
    struct reading reading = {0};
    if (tree->members.count > FEW_PROCESSES)
        meter->events = proc_page_events();
    for (size_t i = 0; i < tree->families.count; i++)
        ((struct family *)table_at(&tree->families, i))->anchored_bytes = 0;
    tree_for_each(member, tree) {
        if (!member->shares_parents_memory)
            add_member(meter, member, &reading);
    }
    reading.footprint.parts[PART_SHMEM] = meter->files.bytes;
    meter->proportional_file_bytes =
        reading.proportional.bytes - reading.proportional.anonymous_bytes;
    meter->unread_falls = (struct levels){0};
    meter->ceiling =
        (struct levels){footprint_total(&reading.footprint), reading.proportional.bytes};

    usage->has_unread_file |= meter->files.is_incomplete;
    /* Workers that all tidy up at once copy what they shared, by more or less as they happen to
     * overlap. That is the doing of our signal. */
    if (tree->was_told_to_stop)
        return reading;
    footprint_timeline_add(&usage->footprints, tree_elapsed_ms(tree), &reading.footprint);
    if (!tree->is_past_final)
        trend_add(&usage->growth, clock_seconds() - tree->started,
                  (double)meter->ceiling.footprint);
    if (reading.proportional.bytes > usage->peak_tree.bytes)
        usage->peak_tree = reading.proportional;
    if (meter->ceiling.footprint > footprint_total(&usage->peak_footprint)) {
        usage->peak_footprint = reading.footprint;
        roles_list(tree);
    }
    return reading;
}
