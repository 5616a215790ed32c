#include "footprint/gauge.h"

#include "base/clock.h"
#include "footprint/roles.h"

#include <unistd.h>

#define SMALL_BYTES (8 * MIB)  /* of RSS: walking its page tables costs next to nothing */
#define NOTICED_BYTES MIB      /* an error of less is no reason to doubt a figure */
#define STACK_BYTES (16 * KIB) /* the kernel's THREAD_SIZE, unless a page is larger */
#define QUEUE_SECONDS 0.02     /* between samples, unless they are costly */

enum {
    IDLE_PER_SAMPLE = 40,
    IDLE_BEFORE_RELEASE = 8, /* which may be the last chance to see a peak */
    MOVED_SHARE = 50 /* about a quarter of the pages that move are the probe's, which is 0.5% */
};

struct gauged *gauge_process(const struct gauge *gauge, const struct member *member)
{
    return table_find(&gauge->spaces, &member->space);
}

bool gauge_is_alone(const struct gauge *gauge, const struct member *member)
{
    return meter_is_alone(&gauge->meter, member->space);
}

void gauge_look_at(struct gauge *gauge, struct member *member)
{
    if (tree_sample_member(gauge->tree, member))
        ram_mappings_look(&gauge->files, &gauge_process(gauge, member)->files, member->live_thread,
                          &member->resident);
}

static uint64_t run_time(void *context, uint64_t number)
{
    const struct space_users *space = tree_space(((struct gauge *)context)->tree, number);
    return space->count > 1 ? 0 : proc_cpu_ns(space->owner);
}

uint64_t gauge_stack_bytes(void)
{
    return MAX(STACK_BYTES, (uint64_t)getpagesize());
}

static struct counters count(void *context, uint64_t space, bool is_alone)
{
    struct gauge *gauge = context;
    struct member *member = tree_owner(gauge->tree, space);
    uint64_t faults = is_alone && !gauge->read_added ? 0 : proc_faults(member->pid);
    gauge_process(gauge, member)->faults = faults;
    gauge_look_at(gauge, member);
    const struct resident *now = &member->resident;
    return (struct counters){
        now->anonymous_bytes + now->swap_bytes, now->file_bytes + now->shared_bytes,
        now->page_table_bytes + now->threads * gauge_stack_bytes() + pinned_ceiling(now), faults};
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
    walked.proportional.anonymous_bytes = now->anonymous_bytes;
    walked.swap_bytes = now->swap_bytes;
    return walked;
}

/* A shared page can be dropped only if all have freed it, as they have if that came before the
 * fork. */
static uint64_t lazy_share(const struct gauge *gauge, const struct member *member)
{
    struct lazy lazy = proc_lazy(member->live_thread);
    uint64_t by_all = MIN(lazy.shared_bytes, gauge_process(gauge, member)->lazy_at_fork_bytes);
    double part = by_all ? (double)by_all / (double)lazy.shared_bytes : 0;
    return lazy.private_bytes + (uint64_t)(part * (double)lazy.share_bytes);
}

/* What measuring adds can change only by faults, or as relatives come and go. */
static void leave_out_added(struct gauge *gauge, const struct member *member, struct share *share)
{
    struct gauged *process = gauge_process(gauge, member);
    struct added *added = &process->added;
    struct added now = {.faults = process->faults,
                        .inherited_bytes = share->reading.footprint.parts[PART_INHERITED]};
    uint64_t moved = (now.faults - added->faults) * gauge->meter.page_bytes +
                     MAX(now.inherited_bytes, added->inherited_bytes) -
                     MIN(now.inherited_bytes, added->inherited_bytes);
    if ((!added->faults || moved > share->anonymous_bytes / MOVED_SHARE) &&
        gauge->read_added(member->live_thread, &now.reading))
        *added = now;
    reading_subtract(&share->reading, &added->reading);
    share->left_out = (struct levels){footprint_total(&added->reading.footprint),
                                      added->reading.proportional.anonymous_bytes};
}

static struct share walk(void *context, uint64_t space, bool is_alone)
{
    struct gauge *gauge = context;
    struct member *member = tree_owner(gauge->tree, space);
    struct walked walked = walk_or_count(gauge, member, is_alone);
    uint64_t lazy = is_alone || !walked.lazy_bytes ? walked.lazy_bytes : lazy_share(gauge, member);
    uint64_t kept = subtract_saturating(walked.proportional.anonymous_bytes, lazy);
    uint64_t own =
        is_alone
            ? kept
            : MIN(proc_private_anonymous(member->live_thread, &walked, &member->resident), kept);
    struct share share = {
        .reading = {{{[PART_PRIVATE] = own,
                      [PART_INHERITED] = kept - own,
                      [PART_PAGE_TABLES] = member->resident.page_table_bytes,
                      [PART_SWAP] = walked.swap_bytes,
                      [PART_KERNEL] = member->resident.threads * gauge_stack_bytes()}},
                    walked.proportional},
        .divided = {kept - own + (is_alone ? 0 : walked.swap_bytes),
                    subtract_saturating(walked.proportional.bytes, walked.unshared_bytes)},
        .anonymous_bytes = walked.proportional.anonymous_bytes + walked.swap_bytes,
        .private_bytes = own};
    if (gauge->read_added)
        leave_out_added(gauge, member, &share);
    return share;
}

static struct pinned count_pinned(struct gauge *gauge)
{
    struct pinned pinned = pinned_new();
    tree_for_each(member, gauge->tree) {
        if (!member->shares_parents_memory &&
            !pinned_add(&pinned, &gauge->files.devices, member->live_thread, &member->resident))
            gauge->record->has_unread_file |= !descriptors_can_be_read(member->live_thread);
    }
    pinned_free(&pinned);
    return pinned;
}

struct offer {
    struct ram_files *files;
    pid_t tid;
};

static void offer_file(const struct descriptor *descriptor, void *context)
{
    const struct offer *offer = context;
    ram_files_offer(offer->files, offer->tid, descriptor);
}

static void search_for_lost_files(struct gauge *gauge)
{
    tree_for_each(member, gauge->tree)
        descriptors_visit(member->live_thread, offer_file,
                          &(struct offer){&gauge->files, member->live_thread});
    ram_files_end_search(&gauge->files);
}

/* It also finds the RAM files that came to a process without a trap. */
static void sample_queues(struct gauge *gauge)
{
    double before = seconds_on(CLOCK_THREAD_CPUTIME_ID);
    tree_for_each(member, gauge->tree)
        queues_search(&gauge->queues, member->pid, member->live_thread, offer_file,
                      &(struct offer){&gauge->files, member->live_thread});
    struct queued queued = queues_take(&gauge->queues, NOTICED_BYTES);
    /* A rise to a new high is followed to its end, whatever that costs. */
    bool is_rising = queued.bytes > gauge->most_queued_bytes + meter_slack(&gauge->meter);
    gauge->most_queued_bytes = MAX(gauge->most_queued_bytes, queued.bytes);
    gauge->queued_bytes = queued.bytes;
    gauge->record->most_unread_sockets =
        MAX(gauge->record->most_unread_sockets, queued.unread_sockets);
    double cost = is_rising ? 0 : seconds_on(CLOCK_THREAD_CPUTIME_ID) - before;
    double now = clock_seconds();
    gauge->next_sample = now + MAX(QUEUE_SECONDS, cost * IDLE_PER_SAMPLE);
    gauge->next_early_sample = now + MAX(QUEUE_SECONDS, cost * IDLE_BEFORE_RELEASE);
}

bool gauge_queues_need_reading(struct gauge *gauge)
{
    if (clock_seconds() < gauge->next_sample)
        return false;
    sample_queues(gauge);
    return gauge->queued_bytes > meter_slack(&gauge->meter) &&
           meter_needs_reading(&gauge->meter, UNKNOWN_LEVELS);
}

static struct footprint common(void *context)
{
    struct gauge *gauge = context;
    if (!gauge->is_reading && gauge->queued_bytes > meter_slack(&gauge->meter) &&
        clock_seconds() >= gauge->next_early_sample)
        sample_queues(gauge);
    /* For a ceiling, each address space's counters have the most that it can pin. */
    struct pinned pinned = gauge->is_reading ? count_pinned(gauge) : (struct pinned){0};
    ram_files_measure(&gauge->files);
    if (gauge->files.wants_descriptors)
        search_for_lost_files(gauge);
    return (struct footprint){{[PART_SHMEM] = gauge->files.bytes + pinned.hugetlb_bytes,
                               [PART_KERNEL] = gauge->queued_bytes,
                               [PART_LOCKED] = pinned.locked_bytes}};
}

bool gauge_check_kernel(struct error *error)
{
    return proc_tells_anonymous_shares() ||
           fail_measurement(error, "cannot measure a footprint here: /proc/self/smaps_rollup has "
                                   "no Pss_Anon, which came with Linux 5.3");
}

void gauge_init(struct gauge *gauge, struct tree *tree, struct footprint_record *record)
{
    struct meter_source source = {gauge, run_time, count, walk, common};
    *gauge = (struct gauge){tree,
                            record,
                            .meter = meter_new(source, (uint64_t)getpagesize()),
                            ram_files_new(),
                            queues_new(),
                            .spaces = TABLE_OF(HEAP_ANALYSIS, struct gauged, files)};
}

void gauge_free(struct gauge *gauge)
{
    for (size_t i = 0; i < gauge->spaces.count; i++)
        ram_mappings_drop(&gauge->files, &((struct gauged *)table_at(&gauge->spaces, i))->files);
    table_free(&gauge->spaces);
    queues_free(&gauge->queues);
    ram_files_free(&gauge->files);
    meter_free(&gauge->meter);
}

void gauge_note_birth(struct gauge *gauge, struct member *parent, struct member *child)
{
    if (!parent)
        gauge_note_exec(gauge, child);
    if (!parent || child->shares_parents_memory)
        return;
    struct gauged *born = table_put(&gauge->spaces, &child->space);
    struct gauged *from = gauge_process(gauge, parent);
    struct walked walked;
    if (from->frees_lazily && proc_walk(child->live_thread, &walked))
        from->lazy_at_fork_bytes = walked.lazy_bytes;
    *born = (struct gauged){child->space, ram_mappings_inherit(&gauge->files, &from->files),
                            .program_break = from->program_break,
                            .lazy_at_fork_bytes = from->lazy_at_fork_bytes,
                            .frees_lazily = from->frees_lazily};
    meter_note_fork(&gauge->meter, parent->space, child->space);
}

void gauge_note_departure(struct gauge *gauge, struct member *member)
{
    if (tree_space(gauge->tree, member->space)->count > 1)
        return;
    struct gauged *process = gauge_process(gauge, member);
    meter_note_end(&gauge->meter, member->space);
    ram_mappings_drop(&gauge->files, &process->files);
    table_remove(&gauge->spaces, process);
}

void gauge_note_exec(struct gauge *gauge, struct member *member)
{
    table_put(&gauge->spaces, &member->space);
    meter_note_exec(&gauge->meter, member->space);
}

/* A file that ended without a stop may have taken a peak with it. */
static void check_closes(struct gauge *gauge)
{
    ram_files_settle(&gauge->files);
    struct ended_file ended = gauge->files.largest_ended;
    gauge->files.largest_ended = (struct ended_file){0};
    if (ended.bytes <= MAX(meter_slack(&gauge->meter), NOTICED_BYTES))
        return;
    tree_for_each(member, gauge->tree) {
        gauge->record->has_unseen_close |=
            member->live_thread == ended.holder && member->closes != CLOSES_TRAPPED;
    }
}

void gauge_tick(struct gauge *gauge, bool sees_calls)
{
    check_closes(gauge);
    if (sees_calls)
        return;
    tree_for_each(member, gauge->tree) {
        struct gauged *process = gauge_process(gauge, member);
        process->files.is_stale = process->files.list.count || member->resident.shared_bytes ||
                                  member->resident.hugetlb_bytes;
        process->frees_lazily = true;
    }
}

/* Processes that run one program use much the same pages of it and of its libraries. */
static uint64_t file_bytes_in_use(const struct tree *tree)
{
    struct use {
        uint64_t program, bytes;
    };
    struct table uses = TABLE_OF(HEAP_ANALYSIS, struct use, bytes);
    uint64_t total = 0;
    tree_for_each(member, tree) {
        struct use *use = table_put(&uses, &(uint64_t){member->program});
        total += subtract_saturating(member->resident.file_bytes, use->bytes);
        use->bytes = MAX(use->bytes, member->resident.file_bytes);
    }
    table_free(&uses);
    return total;
}

struct reading gauge_read(struct gauge *gauge, bool is_thorough)
{
    struct tree *tree = gauge->tree;
    check_closes(gauge);
    /* Queues that matter are never carried over, or data that was read would count twice. */
    if (is_thorough || gauge->queued_bytes > meter_slack(&gauge->meter))
        sample_queues(gauge);
    gauge->is_reading = true;
    struct reading reading = meter_read(&gauge->meter, is_thorough);
    gauge->is_reading = false;
    gauge->record->has_unread_file |= gauge->files.is_incomplete;
    /* Workers that all tidy up at once copy what they shared, by more or less as they happen to
     * overlap. That is the doing of our signal. */
    if (tree->was_told_to_stop)
        return reading;
    uint64_t files =
        subtract_saturating(file_bytes_in_use(tree), reading.footprint.parts[PART_LOCKED]);
    gauge->record->most_needed_bytes =
        MAX(gauge->record->most_needed_bytes, footprint_total(&reading.footprint) + files);
    if (footprint_record_add(gauge->record, &reading, tree_seconds(tree), tree->is_past_final))
        roles_list(tree, &gauge->meter, gauge->record);
    return reading;
}
