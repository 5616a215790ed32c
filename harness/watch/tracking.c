#include "watch/tracking.h"

#include "base/clock.h"

#include <sys/personality.h>

void tracking_init(struct tracking *tracking, const struct observers *observers,
                   struct watched *seen, bool reads_footprint)
{
    *seen = (struct watched){0};
    *tracking = (struct tracking){observers, seen, tree_new(&seen->usage),
                                  .reads_footprint = reads_footprint};
    gauge_init(&tracking->gauge, &tracking->tree, &seen->footprint);
}

void tracking_free(struct tracking *tracking)
{
    gauge_free(&tracking->gauge);
    tree_free(&tracking->tree);
}

struct member *tracking_add(struct tracking *tracking, pid_t pid, pid_t parent, bool shares_memory)
{
    struct tree *tree = &tracking->tree;
    struct member *child = tree_add(tree, pid, tree_find(tree, parent), shares_memory);
    gauge_note_birth(&tracking->gauge, tree_find(tree, parent), child);
    if (child->serial)
        TELL(tracking->observers, forked, tree, child);
    return child;
}

void tracking_exec(struct tracking *tracking, struct member *member)
{
    struct tree *tree = &tracking->tree;
    bool is_first = !member->serial && !member->began_with_exec;
    if (!is_first)
        TELL(tracking->observers, ended, tree, member);
    pid_t live_thread = member->live_thread;
    char path[PATH_MAX];
    proc_program(live_thread, path);
    gauge_note_departure(&tracking->gauge, member);
    tree_exec(tree, member, path);
    gauge_note_exec(&tracking->gauge, member);
    tree->usage->has_other_abi |= proc_is_32_bit(live_thread);
    TELL(tracking->observers, began, tree, member);
    if (!is_first)
        return;
    struct resident resident;
    proc_resident(live_thread, &resident);
    tree->usage->had_huge_pages = resident.has_huge_pages;
    tree->usage->had_random_addresses = !(proc_personality(live_thread) & ADDR_NO_RANDOMIZE);
}

void tracking_remove(struct tracking *tracking, struct member *member)
{
    TELL(tracking->observers, ended, &tracking->tree, member);
    gauge_note_departure(&tracking->gauge, member);
    tree_remove(&tracking->tree, member);
}

/* VmHWM restarts at an exec. ru_maxrss does not, but also holds that of waited-for children. */
void tracking_note_usage(struct tracking *tracking, struct member *member,
                         const struct rusage *usage)
{
    uint64_t bytes = (uint64_t)usage->ru_maxrss * KIB;
    uint64_t floor = member->pid == tracking->root ? tracking->launcher_bytes : 0;
    if (bytes > MAX(floor, tracking->tree.usage->peak_rss_bytes))
        tree_raise_peak(&tracking->tree, member, bytes);
}

static bool sees_releases(const struct tracking *tracking)
{
    return tracking->seen->had_traps && !tracking->tree.usage->has_other_abi;
}

void tracking_tick(struct tracking *tracking)
{
    gauge_tick(&tracking->gauge, sees_releases(tracking));
    TELL(tracking->observers, tick, &tracking->tree);
    if (tracking->reads_footprint && (observers_want_reading(tracking->observers) ||
                                      gauge_queues_need_reading(&tracking->gauge)))
        tracking_need(tracking, READING_BEFORE_RELEASE);
}

static enum occasion occasion_of(const struct tracking *tracking, bool is_task_held)
{
    if (tracking->need == READING_FINAL)
        return OCCASION_FINAL;
    return tracking->need == READING_FOR_TIMELINE && sees_releases(tracking) && !is_task_held
               ? OCCASION_IN_PASSING
               : OCCASION_MAY_FALL;
}

observer_set tracking_read(struct tracking *tracking, bool is_task_held)
{
    if (!tracking->reads_footprint)
        return 0;
    double started = seconds_on(CLOCK_THREAD_CPUTIME_ID);
    tracking->reading = gauge_read(&tracking->gauge, tracking->need != READING_BEFORE_RELEASE);
    if (tracking->need != READING_BEFORE_RELEASE)
        tracking->reading_seconds = seconds_on(CLOCK_THREAD_CPUTIME_ID) - started;
    return observers_wanting_still(tracking->observers, &tracking->reading.footprint,
                                   occasion_of(tracking, is_task_held));
}

void tracking_finish_reading(struct tracking *tracking, observer_set askers)
{
    const struct footprint *footprint = &tracking->reading.footprint;
    bool is_final = tracking->need == READING_FINAL;
    tracking->need = READING_NONE;
    TELL(tracking->observers, read, footprint, is_final);
    observers_tell_still(tracking->observers, askers, &tracking->tree, footprint, is_final);
    if (!is_final)
        return;
    tracking->seen->footprint.final = tracking->reading;
    tree_sample_final(&tracking->tree);
    TELL(tracking->observers, final, &tracking->tree);
}
