#include "savings/savings_watch.h"

#include "base/clock.h"
#include "savings/process_survey.h"

#include <malloc.h>
#include <math.h>

#define QUICK_BYTES (2 * MIB) /* a footprint that is surveyed in a few milliseconds */
#define MAPPED_BYTES                                                            \
    (128 * KIB) /* from which glibc maps a block, until it has freed such a one \
                 */

enum {
    NEAR_SHARE = 32, /* a level within this fraction of another would show the same */
    LOOK_SHARE = 20  /* looking for later writes may take this fraction of the time */
};

struct followed_process {
    pid_t pid, padding;
    struct probed_process probed;
    struct later_writes writes;
};

struct savings_watch {
    uint64_t least_bytes;
    struct survey survey;
    struct table followed;
    const struct census_sources *sources; /* once there is a survey */
    double next_look;
};

struct savings_watch *savings_watch_new(uint64_t expected_peak_bytes)
{
    /* Else the arrays that the index outgrows would stay in memory beside the program. */
    mallopt(M_MMAP_THRESHOLD, MAPPED_BYTES);
    struct savings_watch *watch = heap_new(HEAP_ANALYSIS, struct savings_watch);
    *watch = (struct savings_watch){
        subtract_saturating(expected_peak_bytes,
                            MAX(expected_peak_bytes / NEAR_SHARE, QUICK_BYTES)),
        survey_new(), TABLE_OF(HEAP_ANALYSIS, struct followed_process, padding)};
    return watch;
}

static void forget(struct savings_watch *watch)
{
    for (size_t i = 0; i < watch->followed.count; i++)
        later_writes_free(&((struct followed_process *)table_at(&watch->followed, i))->writes);
    table_free(&watch->followed);
    survey_free(&watch->survey);
}

void savings_watch_free(struct savings_watch *watch)
{
    if (!watch)
        return;
    forget(watch);
    heap_free(HEAP_ANALYSIS, watch, sizeof *watch);
}

const struct survey *savings_watch_survey(const struct savings_watch *watch)
{
    return watch->survey.footprint_bytes ? &watch->survey : NULL;
}

static bool is_well_above(uint64_t bytes, uint64_t other)
{
    return bytes > other + other / NEAR_SHARE;
}

static void add_free_memory(struct survey *survey, const struct census *census)
{
    for (size_t i = 0; i < census->holders.count; i++) {
        const struct holder *holder = table_at(&census->holders, i);
        if (holder->kind != HOLDER_FREE)
            continue;
        struct page_savings *pages = survey_pages(
            survey, survey_adopt_owner(survey, census->owners->list.items[holder->owner]));
        pages->free_bytes += (uint64_t)llround(holder->held.bytes);
        pages->returnable_bytes += (uint64_t)llround(holder->held.returnable_bytes);
    }
}

static void at_peak(void *context, const struct census_sources *sources,
                    const struct residents *residents, const struct census *census)
{
    struct savings_watch *watch = context;
    struct survey *survey = &watch->survey;
    if (census->footprint_bytes < watch->least_bytes ||
        (!is_well_above(census->footprint_bytes, survey->footprint_bytes) &&
         !is_well_above(census->heap_bytes, survey->heap_bytes)))
        return;
    forget(watch);
    watch->sources = sources;
    *survey = survey_new();
    survey->footprint_bytes = census->footprint_bytes;
    survey->heap_bytes = census->heap_bytes;
    struct last_samples *last = &sources->accounts->ledger->last_samples;
    later_writes_restart(last);
    struct same_pages same = same_pages_new();
    array_for_each(const struct resident_process, process, &residents->processes) {
        struct followed_process *followed = table_put(&watch->followed, &process->member->pid);
        followed->probed = accounts_find_probe(sources->accounts, sources->tree, process->member);
        followed->writes = (struct later_writes){.last = last, process->member->own_pid.pid};
        bool is_eldest = residents_is_eldest(residents, process);
        same_pages_next_process(&same, is_eldest);
        process_survey_add(survey, sources,
                           (struct surveyed_process){process, census->owners, is_eldest,
                                                     residents->processes.count > 1 ? &same : NULL,
                                                     &followed->writes});
    }
    same_pages_free(&same);
    add_free_memory(survey, census);
}

void savings_watch_plan(struct savings_watch *watch, struct holder_plan *plan)
{
    plan->at_peak = at_peak;
    plan->context = watch;
}

static void look(struct savings_watch *watch, const struct member *member)
{
    struct followed_process *followed = table_find(&watch->followed, &member->pid);
    if (!followed || !followed->writes.list.count)
        return;
    struct live_heap heap;
    if (live_heap_open(&heap, member->live_thread, followed->probed))
        later_writes_look(&followed->writes, &watch->survey, &heap);
    live_heap_close(&heap);
}

static void look_at_all(struct savings_watch *watch, const struct tree *tree)
{
    double started = seconds_on(CLOCK_THREAD_CPUTIME_ID);
    tree_for_each(member, tree)
        look(watch, member);
    watch->next_look =
        clock_seconds() + LOOK_SHARE * (seconds_on(CLOCK_THREAD_CPUTIME_ID) - started);
}

static void on_tick(void *context, struct tree *tree)
{
    if (clock_seconds() >= ((struct savings_watch *)context)->next_look)
        look_at_all(context, tree);
}

/* A process pauses before its heap falls, which is the last chance to see the blocks. */
static void on_read(void *context, const struct footprint *footprint, bool is_final)
{
    (void)footprint;
    struct savings_watch *watch = context;
    const struct accounts *accounts = watch->sources ? watch->sources->accounts : NULL;
    if (accounts && (is_final || accounts->ledger->pauses_asked != accounts->ledger->pauses_ended))
        look_at_all(watch, watch->sources->tree);
}

static void on_ending(void *context, struct tree *tree, struct member *member)
{
    (void)tree;
    look(context, member);
}

static void on_ended(void *context, struct tree *tree, struct member *member)
{
    (void)tree;
    struct savings_watch *watch = context;
    struct followed_process *followed = table_find(&watch->followed, &member->pid);
    if (!followed)
        return;
    later_writes_look(&followed->writes, &watch->survey, NULL);
    later_writes_free(&followed->writes);
}

struct observer savings_watch_observer(struct savings_watch *watch)
{
    return (struct observer){watch, .ending = on_ending, .ended = on_ended, .tick = on_tick,
                             .read = on_read};
}
