#include "holders/holder_watch.h"

#include "heap/milestones.h"
#include "heap/pauses.h"
#include "holders/peaks.h"
#include "holders/tree_census.h"

struct probe_share {
    pid_t pid;
    uint32_t padding;
    uint64_t bytes;
};

struct holder_watch {
    struct holder_plan plan;
    struct owners owners;
    struct page_profiler pages;
    struct table stacks;
    struct census_sources sources;
    struct gauge *gauge;
    struct pauses pauses;
    struct peaks peaks;
    struct table probe_shares; /* of the living processes, when they were last looked at */
    uint64_t probe_bytes;      /* their sum, which can only have grown since */
    uint64_t most_probe_bytes;
    uint64_t weighed_bytes; /* the meter's peak, when a census was last not put off */
    struct census *peak, *end, *along_the_way[MILESTONES];
    struct milestones milestones;
    struct raw_profile probe_modules;
    char program[PATH_MAX];
};

struct holder_watch *holder_watch_new(struct holder_plan plan)
{
    struct holder_watch *watch = heap_new(HEAP_ANALYSIS, struct holder_watch);
    watch->plan = plan;
    watch->owners = owners_new();
    watch->stacks = TABLE_OF(HEAP_ANALYSIS, struct process_stacks, padding);
    watch->sources =
        (struct census_sources){.stacks = &watch->stacks,
                                .layout = plan.allocator ? heap_layout_of(plan.allocator) : NULL,
                                .pages = plan.profiles_pages ? &watch->pages : NULL,
                                .objects = plan.objects};
    watch->peaks.expected_bytes = plan.expected_peak_bytes;
    watch->probe_shares = TABLE_OF(HEAP_ANALYSIS, struct probe_share, padding);
    if (plan.profiles_pages)
        page_profiler_init(&watch->pages, &watch->owners, plan.callers, plan.is_attached);
    return watch;
}

static void forget_stacks(struct holder_watch *watch, struct process_stacks *stacks)
{
    stack_owners_free(&stacks->owners, &watch->owners);
    table_remove(&watch->stacks, stacks);
}

void holder_watch_free(struct holder_watch *watch)
{
    if (!watch)
        return;
    census_keep(&watch->peak, NULL);
    census_keep(&watch->end, NULL);
    for (size_t i = 0; i < MILESTONES; i++)
        census_keep(&watch->along_the_way[i], NULL);
    if (watch->sources.pages)
        page_profiler_free(&watch->pages);
    while (watch->stacks.count)
        forget_stacks(watch, table_at(&watch->stacks, 0));
    table_free(&watch->stacks);
    owners_free(&watch->owners);
    table_free(&watch->probe_shares);
    raw_profile_free(&watch->probe_modules);
    heap_free(HEAP_ANALYSIS, watch, sizeof *watch);
}

bool holder_watch_profiles_pages(const struct holder_watch *watch)
{
    return watch->plan.profiles_pages;
}

static void on_started(void *context, struct gauge *gauge)
{
    struct holder_watch *watch = context;
    watch->sources.tree = gauge->tree;
    watch->gauge = gauge;
    tree_for_each(member, gauge->tree) {
        if (!*watch->program)
            proc_program(member->pid, watch->program);
    }
}

/*
 * Else a peak that needs less of the probe's memory would hide below one that needed more, and any
 * peak below a reading whose census was put off.
 */
static void lower_meters_bar(struct holder_watch *watch)
{
    watch->gauge->meter.overstated_bytes =
        watch->most_probe_bytes - watch->probe_bytes +
        subtract_saturating(watch->gauge->meter.peaks.footprint, watch->weighed_bytes);
}

static void set_probe_bytes(struct holder_watch *watch, uint64_t bytes)
{
    watch->probe_bytes = bytes;
    watch->most_probe_bytes = MAX(watch->most_probe_bytes, bytes);
    lower_meters_bar(watch);
}

static void on_ended(void *context, struct tree *tree, struct member *member)
{
    (void)tree;
    struct holder_watch *watch = context;
    struct process_stacks *stacks = table_find(&watch->stacks, &member->pid);
    if (stacks)
        forget_stacks(watch, stacks);
    struct probe_share *share = table_find(&watch->probe_shares, &member->pid);
    if (share) {
        set_probe_bytes(watch, watch->probe_bytes - share->bytes);
        table_remove(&watch->probe_shares, share);
    }
}

static void note_probe_shares(struct holder_watch *watch, const struct residents *residents)
{
    table_clear(&watch->probe_shares);
    uint64_t bytes = 0;
    array_for_each(const struct resident_process, process, &residents->processes) {
        struct probe_share *share = table_put(&watch->probe_shares, &process->member->pid);
        share->bytes = footprint_total(&process->probes.footprint);
        bytes += share->bytes;
    }
    set_probe_bytes(watch, bytes);
}

static bool is_milestone_due(const struct holder_watch *watch)
{
    const struct tree *tree = watch->sources.tree;
    return watch->plan.is_server && !watch->end &&
           milestones_is_due(&watch->milestones, tree_seconds(tree), tree->load_seconds);
}

static struct level level_of(const struct holder_watch *watch, const struct footprint *footprint)
{
    uint64_t bytes = footprint_total(footprint);
    return (struct level){bytes - MIN(bytes, watch->probe_bytes),
                          pauses_heap_bytes(&watch->pauses)};
}

static void end_reading(struct holder_watch *watch, struct level level)
{
    uint64_t heap_bytes;
    peaks_note_passed(&watch->peaks, level);
    if (peaks_next_pause(&watch->peaks, level, pauses_are_open(&watch->pauses), &heap_bytes))
        pauses_expect(&watch->pauses, heap_bytes);
    if (watch->sources.tree->was_told_to_stop)
        pauses_expect(&watch->pauses, UINT64_MAX);
    pauses_end(&watch->pauses, level.footprint_bytes);
}

static bool wants_reading(void *context)
{
    return pauses_notice(&((struct holder_watch *)context)->pauses);
}

/* While nothing has begun to fall, a later census will be a better one of the peak. */
static bool can_wait(const struct holder_watch *watch, uint64_t bytes, enum occasion occasion)
{
    return occasion == OCCASION_IN_PASSING && !pauses_are_open(&watch->pauses) &&
           bytes >= watch->gauge->meter.peaks.footprint;
}

static bool wants_still(void *context, const struct footprint *footprint, enum occasion occasion)
{
    struct holder_watch *watch = context;
    if (!watch->sources.tree)
        return false;
    bool waits = can_wait(watch, footprint_total(footprint), occasion);
    if (!waits)
        watch->weighed_bytes = watch->gauge->meter.peaks.footprint;
    lower_meters_bar(watch);
    struct level level = level_of(watch, footprint);
    bool wants = !watch->sources.tree->was_told_to_stop &&
                 (occasion == OCCASION_FINAL || is_milestone_due(watch) ||
                  (!waits && peaks_is_due(&watch->peaks, level)));
    if (!wants)
        end_reading(watch, level);
    return wants;
}

static void file_census(struct holder_watch *watch, const struct residents *residents,
                        struct census *census, struct level level, bool is_final)
{
    census->seconds = tree_seconds(watch->sources.tree);
    census->heap_bytes = level.heap_bytes;
    if (is_final)
        census_keep(&watch->end, census);
    else if (is_milestone_due(watch))
        census_keep(&watch->along_the_way[milestones_add(&watch->milestones, census->seconds)],
                    census);
    if (!peaks_is_better(&watch->peaks, level))
        return;
    census_keep(&watch->peak, census);
    peaks_note_kept(&watch->peaks, level, census->cost);
    if (watch->plan.at_peak)
        watch->plan.at_peak(watch->plan.context, &watch->sources, residents, census);
}

static void on_still(void *context, struct tree *tree, const struct footprint *footprint,
                     bool is_final)
{
    (void)tree;
    struct holder_watch *watch = context;
    struct residents residents =
        residents_read(watch->gauge, watch->sources.layout, &watch->owners);
    note_probe_shares(watch, &residents);
    struct level level = level_of(watch, footprint);
    if (level.footprint_bytes &&
        (is_final || is_milestone_due(watch) || peaks_is_due(&watch->peaks, level))) {
        struct census *census =
            tree_census_take(&watch->sources, &watch->owners, &residents, footprint);
        file_census(watch, &residents, census, level, is_final);
        census_keep(&census, NULL);
    }
    residents_free(&residents);
    end_reading(watch, level);
}

void holder_watch_join(struct holder_watch *watch, const struct accounts *accounts,
                       struct observers *observers)
{
    watch->sources.accounts = accounts;
    watch->pauses.ledger = accounts ? accounts->ledger : NULL;
    pauses_expect(&watch->pauses, 0);
    if (watch->sources.pages)
        observers_add(observers, page_profiler_observer(&watch->pages));
    observers_add(observers, (struct observer){watch, .ended = on_ended, .started = on_started,
                                               .wants_reading = wants_reading,
                                               .wants_still = wants_still, .still = on_still});
}

void holder_watch_leave(struct holder_watch *watch)
{
    if (watch->sources.accounts)
        snapshots_list_modules(&watch->sources.accounts->snapshots, &watch->probe_modules);
    watch->sources.accounts = NULL;
    watch->pauses.ledger = NULL;
}

void holder_watch_list_modules(const struct holder_watch *watch, struct raw_profile *profile)
{
    raw_profile_set_modules(profile, watch->probe_modules.modules.items,
                            watch->probe_modules.modules.count);
    if (watch->sources.pages)
        programs_list_modules(&watch->pages.programs, profile);
    text_format(profile->program, sizeof profile->program, "%s", watch->program);
}

static const struct census *census_in(const struct holder_watch *watch, size_t slot)
{
    return slot == NO_MILESTONE ? NULL : watch->along_the_way[slot];
}

/* A process that is not traced may be gone before it is seen to end. */
static const struct census *last_census(const struct holder_watch *watch)
{
    return watch->end ? watch->end : census_in(watch, milestones_latest(&watch->milestones));
}

/* The one that growth counts from, or NULL. */
static const struct census *halfway_census(const struct holder_watch *watch, double ready_seconds)
{
    const struct census *last = last_census(watch);
    return last ? census_in(watch,
                            milestones_halfway(&watch->milestones, ready_seconds, last->seconds))
                : NULL;
}

static void write_holders(const struct holder_watch *watch, const struct census *census,
                          const struct census *earlier, struct raw_profile *profile)
{
    census_write(census, earlier, profile);
    holder_watch_list_modules(watch, profile);
}

static void write_pages(const struct holder_watch *watch, const struct census *earlier,
                        struct holder_profiles *profiles)
{
    struct raw_profile *peak = &profiles->pages, *growth = &profiles->page_growth;
    raw_profile_restart_with(peak, page_amounts, LENGTH(page_amounts));
    peak->is_of_pages = true;
    first_touches_write(&watch->peak->touches, peak);
    uint64_t owned = raw_profile_total(peak), all = watch->peak->footprint_bytes;
    if (all > owned)
        raw_profile_add_rest(peak,
                             profiles->has_lost_faults ? "(events that were lost)"
                             : watch->plan.is_attached ? EARLIER_PAGES
                                                       : "(no owner)",
                             all - owned);
    holder_watch_list_modules(watch, peak);
    if (!earlier)
        return;
    raw_profile_restart_with(growth, &growth_space, 1);
    growth->is_of_pages = true;
    first_touches_write_growth(&last_census(watch)->touches, &earlier->touches, growth);
    growth->seconds = last_census(watch)->seconds - earlier->seconds;
    holder_watch_list_modules(watch, growth);
}

bool holder_watch_finish(const struct holder_watch *watch, double ready_seconds,
                         struct holder_profiles *profiles, struct error *error)
{
    const struct census *earlier = halfway_census(watch, ready_seconds);
    *profiles =
        (struct holder_profiles){.has_lost_faults = page_profiler_has_lost_faults(&watch->pages)};
    if (watch->sources.pages)
        generated_code_name(&watch->pages.programs.generated, watch->plan.frames);
    if (watch->peak)
        write_holders(watch, watch->peak, NULL, &profiles->holders[HOLDERS_AT_PEAK]);
    if (watch->end)
        write_holders(watch, watch->end, NULL, &profiles->holders[HOLDERS_AT_END]);
    if (earlier)
        write_holders(watch, last_census(watch), earlier, &profiles->holders[HOLDERS_GROWTH]);
    if (watch->pages.error.kind) {
        *error = watch->pages.error;
        return false;
    }
    if (watch->peak && watch->sources.pages)
        write_pages(watch, earlier, profiles);
    return true;
}

void holder_profiles_free(struct holder_profiles *profiles)
{
    for (enum holder_moment moment = 0; moment < HOLDER_MOMENTS; moment++)
        raw_profile_free(&profiles->holders[moment]);
    raw_profile_free(&profiles->pages);
    raw_profile_free(&profiles->page_growth);
}
