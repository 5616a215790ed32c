/* What the tracking and its observers are told, whichever watcher it comes from. */
#include "stage.h"

#include <sys/personality.h>
#include <sys/socket.h>

static enum occasion last_occasion;

static bool ask_for_still(void *context, const struct footprint *footprint, enum occasion occasion)
{
    (void)footprint;
    last_occasion = occasion;
    return context;
}

static void note_still(void *context, struct tree *tree, const struct footprint *footprint,
                       bool is_final)
{
    (void)context, (void)tree, (void)footprint;
    note(is_final ? "still-last" : "still");
}

static void note_final(void *context, struct tree *tree)
{
    (void)context;
    note(tree->is_past_final ? "final" : "early");
}

static void note_tick(void *context, struct tree *tree)
{
    (void)context, (void)tree;
    note("tick");
}

static bool has_context(void *context)
{
    return context;
}

static void take_reading(enum reading_need need, bool is_task_held)
{
    tracking_need(&tracking, need);
    tracking_finish_reading(&tracking, tracking_read(&tracking, is_task_held));
    assert_int_equal(tracking.need, READING_NONE);
}

static void a_reading_is_in_passing_only_if_no_release_can_be_missed(void **state)
{
    (void)state;
    const struct {
        enum reading_need need;
        bool has_traps, has_other_abi, is_task_held;
        enum occasion occasion;
    } cases[] = {{READING_FOR_TIMELINE, true, false, false, OCCASION_IN_PASSING},
                 {READING_FOR_TIMELINE, false, false, false, OCCASION_MAY_FALL},
                 {READING_FOR_TIMELINE, true, true, false, OCCASION_MAY_FALL},
                 {READING_FOR_TIMELINE, true, false, true, OCCASION_MAY_FALL},
                 {READING_BEFORE_RELEASE, true, false, false, OCCASION_MAY_FALL},
                 {READING_FINAL, true, false, false, OCCASION_FINAL}};
    set_stage(&poller, rest, (struct observer){.wants_still = ask_for_still});
    for (size_t i = 0; i < LENGTH(cases); i++) {
        seen.had_traps = cases[i].has_traps;
        seen.usage.has_other_abi = cases[i].has_other_abi;
        take_reading(cases[i].need, cases[i].is_task_held);
        assert_int_equal(last_occasion, cases[i].occasion);
    }
}

static void only_the_final_reading_gives_the_final_figures(void **state)
{
    (void)state;
    set_stage(&poller, rest,
              (struct observer){&stage, .final = note_final, .read = note_read, ask_for_still,
                                note_still});
    take_reading(READING_FOR_TIMELINE, false);
    assert_told("read still");
    assert_false(footprint_total(&seen.footprint.final.footprint) || seen.usage.final_rss_bytes);
    tracking_need(&tracking, READING_FINAL);
    take_reading(READING_BEFORE_RELEASE, false); /* the greater need stands */
    assert_told("read-last still-last final");
    assert_true(footprint_total(&seen.footprint.final.footprint) && seen.usage.final_rss_bytes);
}

static double walk_seconds;
static struct share (*real_walk)(void *context, uint64_t space, bool is_alone);

static struct share walk_at_a_cost(void *context, uint64_t space, bool is_alone)
{
    simulated.own_cpu_seconds += walk_seconds;
    return real_walk(context, space, is_alone);
}

static void only_a_thorough_reading_samples_queues_and_sets_the_pace(void **state)
{
    (void)state;
    set_stage(&poller, rest, (struct observer){0});
    real_walk = tracking.gauge.meter.source.walk;
    tracking.gauge.meter.source.walk = walk_at_a_cost;
    walk_seconds = 1;
    take_reading(READING_BEFORE_RELEASE, false);
    assert_true(!tracking.reading_seconds && !tracking.gauge.next_sample);
    take_reading(READING_FOR_TIMELINE, false);
    assert_true(tracking.gauge.next_sample > 0);
    walk_seconds = 2;
    tracking.reads_footprint = false;
    take_reading(READING_FINAL, false);
    assert_seconds(tracking.reading_seconds, 1);
}

static void fills_sockets(void)
{
    static char block[32 * KIB];
    for (int i = 0, ends[2]; i < 64 && socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0; i++)
        send(ends[0], block, sizeof block, MSG_DONTWAIT);
}

static void a_tick_asks_for_a_reading_when_queues_have_grown(void **state)
{
    (void)state;
    set_stage(&poller, fills_sockets, (struct observer){0});
    take_reading(READING_FOR_TIMELINE, false);
    cue_and_run();
    tick_after(1);
    tracking_tick(&tracking);
    enum reading_need need = tracking.need;
    take_reading(READING_FOR_TIMELINE, false);
    if (tracking.gauge.queued_bytes < MIB) {
        print_message("this kernel does not say what Unix sockets hold\n");
        skip();
    }
    assert_int_equal(need, READING_BEFORE_RELEASE);
}

static void a_tick_asks_for_the_reading_that_an_observer_wants(void **state)
{
    (void)state;
    for (int way = 0; way < 4; way++) {
        bool wants = way & 1, reads = way & 2;
        set_stage(&poller, rest,
                  (struct observer){wants ? &stage : NULL, .tick = note_tick,
                                    .wants_reading = has_context});
        tracking.reads_footprint = reads;
        tracking.gauge.next_sample = INFINITY;
        tracking_tick(&tracking);
        assert_told("tick");
        assert_int_equal(tracking.need, wants && reads ? READING_BEFORE_RELEASE : READING_NONE);
    }
}

static void without_traps_a_process_may_have_freed_lazily(void **state)
{
    (void)state;
    set_stage(&poller, rest, (struct observer){0});
    for (int has_traps = true; has_traps >= false; has_traps--) {
        seen.had_traps = has_traps;
        tracking_tick(&tracking);
        assert_int_equal(gauge_process(&tracking.gauge, member(root))->frees_lazily, !has_traps);
    }
}

static void forks(void)
{
    if (fork() < 0)
        _exit(1);
}

static void starts_sleep(void)
{
    if (!fork())
        execlp("sleep", "sleep", "100000", NULL);
}

static struct member *add_child(void (*part)(void))
{
    set_stage(&poller, part, (struct observer){0});
    cue_and_run();
    tick_after(0);
    return table_at(&tracking.tree.members, 1);
}

/* Returns whether that has become the peak of its program. */
static bool takes_peak(struct member *ended, uint64_t bytes)
{
    tracking_note_usage(&tracking, ended, &(struct rusage){.ru_maxrss = (long)(bytes / KIB)});
    return tree_program(&tracking.tree, ended)->peak_rss_bytes == bytes;
}

static void a_peak_from_wait_counts_only_if_it_can_be_the_members_own(void **state)
{
    (void)state;
    struct member *child = add_child(starts_sleep);
    tracking.launcher_bytes = 2 * GIB;
    assert_false(takes_peak(member(root), 2 * GIB));
    assert_true(takes_peak(child, GIB));
    assert_true(takes_peak(child, 3 * GIB));
    assert_false(takes_peak(member(root), 3 * GIB));
    assert_true(takes_peak(member(root), 3 * GIB + KIB));
}

static void the_gauge_has_just_the_address_spaces_of_the_tree(void **state)
{
    (void)state;
    struct member *child = add_child(forks);
    assert_false(gauge_is_alone(&tracking.gauge, member(root)));
    tracking_exec(&tracking, child);
    assert_true(gauge_is_alone(&tracking.gauge, member(root)));
    assert_int_equal(tracking.gauge.spaces.count, 2);
    tracking_remove(&tracking, child);
    assert_int_equal(tracking.gauge.spaces.count, 1);
}

static void the_settings_are_those_that_the_first_program_began_with(void **state)
{
    (void)state;
    const int own = personality(0xffffffff), own_thp = prctl(PR_GET_THP_DISABLE, 0, 0, 0, 0);
    for (int is_steady = false; is_steady <= true; is_steady++) {
        personality((unsigned)(is_steady ? own | ADDR_NO_RANDOMIZE : own));
        prctl(PR_SET_THP_DISABLE, is_steady, 0, 0, 0);
        bool is_random = !(personality(0xffffffff) & ADDR_NO_RANDOMIZE);
        struct resident resident;
        set_stage(&poller, rest, (struct observer){0});
        assert_true(proc_resident(root, &resident));
        personality((unsigned)own);
        prctl(PR_SET_THP_DISABLE, own_thp, 0, 0, 0);
        assert_int_equal(seen.usage.had_random_addresses, is_random);
        assert_int_equal(seen.usage.had_huge_pages, resident.has_huge_pages);
        seen.usage.had_random_addresses = !is_random;
        seen.usage.has_other_abi = true;
        tracking_exec(&tracking, member(root));
        assert_true(seen.usage.had_random_addresses != is_random && seen.usage.has_other_abi);
    }
}

static bool follow_call(void *context, struct member *caller, pid_t tid, const struct trap *trap)
{
    (void)caller, (void)tid, (void)trap;
    return context;
}

static void note_return(void *context, struct member *caller, pid_t tid, const struct trap *trap,
                        int64_t result)
{
    (void)caller, (void)tid, (void)trap, (void)result;
    note(context ? "returned" : "unasked");
}

static bool own_signal(void *context, pid_t tid, int number)
{
    (void)tid, (void)number;
    return context;
}

static void any_one_observer_is_heard_wherever_it_stands(void **state)
{
    (void)state;
    const struct observer keen = {
        &stage,     .wants_reading = has_context, .wants_still = ask_for_still,
        note_still, .signalled = own_signal,      follow_call,
        note_return};
    struct observer indifferent = keen;
    indifferent.context = NULL;
    for (size_t place = 0; place <= LENGTH(observers.items); place++) {
        bool is_there = place < LENGTH(observers.items);
        observers = (struct observers){0};
        for (size_t i = 0; i < LENGTH(observers.items); i++)
            observers_add(&observers, i == place ? keen : indifferent);
        assert_int_equal(observers_want_reading(&observers), is_there);
        assert_int_equal(observers_own_signal(&observers, 1, SIGUSR1), is_there);
        observers_tell_return(&observers, observers_tell_call(&observers, NULL, 1, NULL), NULL, 1,
                              NULL, 0);
        observers_tell_still(&observers, observers_wanting_still(&observers, NULL, OCCASION_FINAL),
                             NULL, NULL, false);
        assert_told(is_there ? "returned still" : "");
    }
}

static void all_who_ask_are_answered(void **state)
{
    (void)state;
    const struct observer keen = {&stage, .wants_still = ask_for_still, .calling = follow_call};
    observers = (struct observers){3, {keen, {0}, keen}};
    assert_int_equal(observers_wanting_still(&observers, NULL, OCCASION_FINAL), 1 | 4);
    assert_int_equal(observers_tell_call(&observers, NULL, 1, NULL), 1 | 4);
    observers.items[0].wants_reading = has_context;
    assert_true(observers_want_reading(&observers));
}

static void what_is_followed_is_what_any_observer_has_a_function_for(void **state)
{
    (void)state;
    const struct observer kinds[] = {
        {.releasing = note_releasing}, {.calling = follow_call}, {.tick = note_tick}};
    for (size_t i = 0; i < LENGTH(kinds); i++) {
        observers = (struct observers){3, {{0}, kinds[i]}};
        assert_int_equal(observers_follow_releases(&observers), i == 0);
        assert_int_equal(observers_follow_calls(&observers), i == 1);
        assert_int_equal(observers_have_ticks(&observers), i == 2);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        staged_test(a_reading_is_in_passing_only_if_no_release_can_be_missed),
        staged_test(only_the_final_reading_gives_the_final_figures),
        staged_test(only_a_thorough_reading_samples_queues_and_sets_the_pace),
        staged_test(a_tick_asks_for_a_reading_when_queues_have_grown),
        staged_test(a_tick_asks_for_the_reading_that_an_observer_wants),
        staged_test(without_traps_a_process_may_have_freed_lazily),
        staged_test(a_peak_from_wait_counts_only_if_it_can_be_the_members_own),
        staged_test(the_gauge_has_just_the_address_spaces_of_the_tree),
        staged_test(the_settings_are_those_that_the_first_program_began_with),
        staged_test(any_one_observer_is_heard_wherever_it_stands),
        staged_test(all_who_ask_are_answered),
        staged_test(what_is_followed_is_what_any_observer_has_a_function_for),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
