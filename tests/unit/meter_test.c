/* The meter, against a kernel that knows the true peak. */
#include "unit.h"

#include "base/random.h"
#include "simulated_kernel.h"

#include <inttypes.h>

enum {
    HISTORIES = 10000,
    STEPS = 120,
    SMALL_SLOTS = 5 /* the first of each eleven, of 256 KiB at most */
};

struct history {
    struct kernel kernel;
    struct meter meter;
    struct random dice;
    struct levels true_peaks;
    uint64_t readings;
};

static bool is_near(uint64_t found, uint64_t truth, uint64_t margin)
{
    return MAX(found, truth) - MIN(found, truth) <= margin;
}

static struct history *history_new(uint64_t seed)
{
    static struct history history;
    history = (struct history){.dice = {seed}};
    history.meter = kernel_meter(&history.kernel);
    meter_note_exec(&history.meter, kernel_start(&history.kernel)->space);
    return &history;
}

static void note_truth(struct history *history)
{
    struct levels now = kernel_truth(&history->kernel), *peaks = &history->true_peaks;
    *peaks = (struct levels){MAX(peaks->footprint, now.footprint),
                             MAX(peaks->proportional, now.proportional)};
}

static void take_reading(struct history *history, bool is_thorough)
{
    uint64_t rounding = SLOTS * history->kernel.count;
    uint64_t margin = rounding + (is_thorough ? 0 : meter_slack(&history->meter));
    struct reading reading = meter_read(&history->meter, is_thorough);
    assert_true(is_near(footprint_total(&reading.footprint),
                        kernel_truth(&history->kernel).footprint, margin));
    history->readings++;
}

static void before_release(struct history *history, struct levels release)
{
    note_truth(history);
    if (meter_needs_reading(&history->meter, release))
        take_reading(history, false);
}

static void write_slot(struct history *history, struct process *process, size_t slot)
{
    process->run_time++;
    kernel_write(&history->kernel, process, slot, random_below(&history->dice, 2));
}

static void release_slot(struct history *history, struct process *process, size_t slot, bool lazily)
{
    uint64_t bytes = process->frames[slot] ? slot_bytes(slot) : 0;
    process->run_time++;
    before_release(history, (struct levels){bytes, bytes});
    meter_note_unmapping(&history->meter, process->space, slot_bytes(slot));
    process->run_time++;
    if (lazily)
        kernel_free_lazily(&history->kernel, process, slot);
    else
        kernel_unmap(&history->kernel, process, slot);
}

static struct process *fork_process(struct history *history, struct process *parent,
                                    size_t kept_back)
{
    parent->run_time++;
    struct process *child = kernel_fork(&history->kernel, parent, kept_back);
    meter_note_fork(&history->meter, parent->space, child->space);
    return child;
}

static void end_process(struct history *history, struct process *process)
{
    struct levels own = {TABLE_BYTES, 0};
    for (size_t slot = 0; slot < SLOTS; slot++) {
        uint64_t bytes =
            history->kernel.frames[process->frames[slot]].users == 1 ? slot_bytes(slot) : 0;
        bool has_library = slot < LIBRARY_SLOTS && process->has_library[slot];
        own.footprint += bytes;
        own.proportional += bytes + (has_library ? slot_bytes(slot) : 0);
    }
    before_release(history, own);
    meter_note_end(&history->meter, process->space);
    kernel_end(&history->kernel, process);
}

static void fill_root(struct history *history)
{
    for (size_t slot = 0; slot < SLOTS; slot++)
        write_slot(history, history->kernel.processes, slot);
}

/* A gentle history stays near its peak, where most is left unread. */
static void take_step(struct history *history, bool is_gentle)
{
    struct kernel *kernel = &history->kernel;
    struct random *dice = &history->dice;
    struct process *process = &kernel->processes[random_below(dice, kernel->count)];
    size_t slot = is_gentle ? 11 * random_below(dice, SLOTS / 11) + random_below(dice, SMALL_SLOTS)
                            : random_below(dice, SLOTS);
    uint64_t roll = random_below(dice, 100);
    if (roll < 42) {
        write_slot(history, process, slot);
    } else if (roll < 72) {
        release_slot(history, process, slot, roll < 48);
    } else if (roll < 80 && kernel->count < PROCESSES_MAX) {
        fork_process(history, process, roll % 2 ? slot : SLOTS);
    } else if (roll < 86 && kernel->count > 1) {
        end_process(history, process); /* by an exit or a kill */
    } else if (roll < 88 && !is_gentle) {
        end_process(history, process);
        meter_note_exec(&history->meter, kernel_start(kernel)->space);
    } else if (roll < 92) {
        process->run_time++;
        kernel_map_library(kernel, process, slot % 11, true);
    } else if (roll < 96) {
        kernel->ram_file_bytes += slot_bytes(slot);
    } else if (roll < 99) {
        before_release(history, UNKNOWN_LEVELS);
        kernel->ram_file_bytes /= 2;
    } else {
        take_reading(history, true);
    }
}

static void random_histories_find_the_true_peak(void **state)
{
    (void)state;
    for (uint64_t seed = 0; seed < HISTORIES; seed++) {
        struct history *history = history_new(seed);
        fill_root(history);
        for (size_t sleepers = seed % 4 ? 0 : 30; sleepers > 0; sleepers--)
            fork_process(history, history->kernel.processes, SLOTS);
        for (size_t step = 0; step < STEPS; step++)
            take_step(history, seed % 3 == 0);
        while (history->kernel.count)
            end_process(history, history->kernel.processes);
        struct levels found = history->meter.peaks, truth = history->true_peaks;
        meter_free(&history->meter);
        if (!is_near(found.footprint, truth.footprint, truth.footprint / 100) ||
            !is_near(found.proportional, truth.proportional, truth.proportional / 100))
            fail_msg("seed %" PRIu64 ": %" PRIu64 " and %" PRIu64 " for %" PRIu64 " and %" PRIu64,
                     seed, found.footprint, found.proportional, truth.footprint,
                     truth.proportional);
    }
}

static void small_releases_cost_nothing_until_they_add_up(void **state)
{
    (void)state;
    struct history *history = history_new(0);
    fill_root(history);
    take_reading(history, true);
    uint64_t slack = meter_slack(&history->meter), counts = history->kernel.counts;
    assert_int_equal(slack, kernel_truth(&history->kernel).footprint / 200);
    history->kernel.ram_file_bytes = 2 * slack;
    assert_false(meter_needs_reading(&history->meter, (struct levels){slack - 1, 0}));
    assert_false(meter_needs_reading(&history->meter, (struct levels){1, 0}));
    assert_int_equal(history->kernel.counts, counts);
    assert_true(meter_needs_reading(&history->meter, (struct levels){1, 0}));
    meter_free(&history->meter);
}

static void the_slack_of_a_small_tree_grows_with_its_processes(void **state)
{
    (void)state;
    struct history *history = history_new(0);
    for (uint64_t processes = 1; processes < 12; processes++) {
        assert_int_equal(meter_slack(&history->meter), MIN(processes, 8) * 64 * KIB);
        fork_process(history, history->kernel.processes, SLOTS);
    }
    meter_free(&history->meter);
}

static void nothing_is_read_below_the_peak(void **state)
{
    (void)state;
    struct history *history = history_new(0);
    struct process *root = history->kernel.processes;
    fill_root(history);
    release_slot(history, root, 10, false);
    release_slot(history, root, 21, false);
    release_slot(history, root, 32, false);
    fork_process(history, root, SLOTS);
    for (int job = 0; job < 100; job++) {
        struct process *child = fork_process(history, root, SLOTS);
        write_slot(history, child, 9);
        write_slot(history, child, 10);
        end_process(history, child);
    }
    assert_int_equal(history->readings, 1);
    meter_free(&history->meter);
}

static void a_profilers_own_pages_lower_the_bar(void **state)
{
    (void)state;
    struct history *history = history_new(0);
    fill_root(history);
    take_reading(history, true);
    assert_false(meter_needs_reading(&history->meter, UNKNOWN_LEVELS));
    history->meter.overstated_bytes = 2 * meter_slack(&history->meter);
    assert_true(meter_needs_reading(&history->meter, UNKNOWN_LEVELS));
    meter_free(&history->meter);
}

static void a_reading_costs_what_has_run(void **state)
{
    (void)state;
    struct history *history = history_new(0);
    struct kernel *kernel = &history->kernel;
    while (kernel->count < PROCESSES_MAX)
        meter_note_exec(&history->meter, kernel_start(kernel)->space);
    take_reading(history, false);
    kernel->counts = kernel->walks = 0;
    write_slot(history, &kernel->processes[7], 10);
    take_reading(history, false);
    assert_int_equal(kernel->counts, 1);
    assert_int_equal(kernel->walks, 1);
    take_reading(history, true);
    assert_int_equal(kernel->walks, 1 + PROCESSES_MAX);
    meter_free(&history->meter);
}

/* A source that says what a test has written down. Spaces count from 1. */
static struct script {
    struct meter meter;
    struct counters counters[20];
    struct share shares[20];
    uint64_t run_times[20], counts[20], walks[20];
    struct footprint common;
} script;

static uint64_t scripted_run_time(void *context, uint64_t space)
{
    return ((struct script *)context)->run_times[space];
}

static struct counters scripted_count(void *context, uint64_t space, bool is_alone)
{
    (void)context, (void)is_alone;
    script.counts[space]++;
    return script.counters[space];
}

static struct share scripted_walk(void *context, uint64_t space, bool is_alone)
{
    (void)context, (void)is_alone;
    script.walks[space]++;
    return script.shares[space];
}

static struct footprint scripted_common(void *context)
{
    return ((struct script *)context)->common;
}

static struct meter *start_script(uint64_t spaces)
{
    meter_free(&script.meter);
    assert_int_equal(heap_counts()->live_bytes, 0);
    script =
        (struct script){meter_new((struct meter_source){&script, scripted_run_time, scripted_count,
                                                        scripted_walk, scripted_common},
                                  PAGE_BYTES)};
    for (uint64_t space = 1; space <= spaces; space++) {
        script.run_times[space] = 1;
        meter_note_exec(&script.meter, space);
    }
    return &script.meter;
}

static bool needs_reading_at(struct levels peaks)
{
    script.meter.peaks = peaks;
    return meter_needs_reading(&script.meter, UNKNOWN_LEVELS);
}

/* It is the lowest peak, plus the slack, at which nothing is read. */
static void assert_ceiling(uint64_t footprint, uint64_t proportional)
{
    script.meter.peaks = (struct levels){0};
    uint64_t slack = meter_slack(&script.meter);
    assert_false(needs_reading_at((struct levels){footprint - slack, proportional - slack}));
    assert_true(needs_reading_at((struct levels){footprint - slack - 1, proportional}));
    assert_true(needs_reading_at((struct levels){footprint, proportional - slack - 1}));
}

static void the_ceiling_of_strangers_is_the_sum_of_their_counters(void **state)
{
    (void)state;
    struct meter *meter = start_script(2);
    script.counters[1] = (struct counters){MIB, 2 * MIB, 10 * KIB, .faults = 1000};
    script.counters[2] = (struct counters){3 * MIB, 4 * MIB, 20 * KIB};
    script.common = (struct footprint){{[PART_SHMEM] = 100 * KIB, [PART_KERNEL] = 200 * KIB}};
    assert_ceiling(4 * MIB + 330 * KIB, 10 * MIB);

    /* Of their pages of files, a walk has shown how many are the same. */
    script.shares[1] = (struct share){.reading.proportional = {2 * MIB, MIB}, .anonymous_bytes = 1};
    script.shares[2].reading.proportional = (struct proportional){6 * MIB, 3 * MIB};
    meter_read(meter, true);
    assert_ceiling(4 * MIB + 330 * KIB, 8 * MIB);
    script.counters[1].file_bytes -= MIB;
    script.counters[2].file_bytes += 3 * MIB;
    assert_ceiling(4 * MIB + 330 * KIB, 11 * MIB);
}

static void assert_anonymous_ceiling(uint64_t mebibytes)
{
    assert_ceiling(mebibytes * MIB, mebibytes * MIB);
}

static void a_family_grows_by_what_its_members_may_have_copied(void **state)
{
    (void)state;
    struct meter *meter = start_script(1);
    script.counters[1] = script.counters[2] = (struct counters){4 * MIB, .faults = 5000};
    meter_note_fork(meter, 1, 2);
    assert_anonymous_ceiling(4);
    script.counters[2].faults += MIB / PAGE_BYTES;
    assert_anonymous_ceiling(5);
    meter_note_unmapping(meter, 2, MIB);
    meter_note_unmapping(meter, 2, MIB);
    assert_anonymous_ceiling(7);
    script.counters[2].anonymous_bytes -= 2 * MIB; /* the other keeps them */
    assert_anonymous_ceiling(5);
    script.counters[1].faults += GIB; /* it cannot copy more than it had */
    assert_anonymous_ceiling(9);
}

static void a_later_fork_keeps_what_the_parent_had_gained(void **state)
{
    (void)state;
    struct meter *meter = start_script(1);
    script.counters[1].anonymous_bytes = script.counters[2].anonymous_bytes = 4 * MIB;
    meter_note_fork(meter, 1, 2);
    script.counters[1].anonymous_bytes = 6 * MIB;
    script.counters[3].anonymous_bytes = MIB;
    meter_note_fork(meter, 1, 3);
    assert_anonymous_ceiling(6);
    script.counters[3].faults = GIB;
    assert_anonymous_ceiling(7);
}

static void what_a_reading_found_private_cannot_be_copied_and_ends_with_its_owner(void **state)
{
    (void)state;
    struct meter *meter = start_script(1);
    for (uint64_t space = 1; space <= 3; space++) {
        script.counters[space].anonymous_bytes = 4 * MIB;
        script.shares[space] = (struct share){.anonymous_bytes = 2 * MIB, .private_bytes = MIB};
        if (space > 1)
            meter_note_fork(meter, 1, space);
    }
    meter_note_unmapping(meter, 2, MIB);
    meter_read(meter, true);
    assert_anonymous_ceiling(6);
    script.counters[1].faults = GIB;
    assert_anonymous_ceiling(9);
    meter_note_end(meter, 3);
    assert_anonymous_ceiling(8);
    meter_note_end(meter, 2);
    assert_anonymous_ceiling(4);
    meter_note_end(meter, 1);
    assert_int_equal(meter->families.count, 0);
}

static void up_to_sixteen_spaces_are_counted_whether_or_not_they_have_run(void **state)
{
    (void)state;
    for (uint64_t spaces = 16; spaces <= 17; spaces++) {
        struct meter *meter = start_script(spaces);
        script.run_times[2] = 0; /* not known */
        meter_read(meter, false);
        script.run_times[3]++;
        meter_read(meter, false);
        assert_int_equal(script.counts[1], spaces == 16 ? 2 : 1);
        assert_true(script.counts[2] == 2 && script.counts[3] == 2);
    }
}

static void sleepers_are_walked_once_what_others_shared_adds_up_to_the_slack(void **state)
{
    (void)state;
    struct meter *meter = start_script(19);
    script.counters[1].anonymous_bytes = 4 * MIB;
    script.shares[2].divided = (struct levels){100 * KIB, 50 * KIB};
    script.shares[3].divided = (struct levels){112 * KIB, 0};
    script.shares[4].divided = (struct levels){1, 0};
    meter_read(meter, false);
    for (int turn = 0; turn < 2; turn++) {
        script.run_times[2]++;
        meter_read(meter, false);
    }
    meter_note_end(meter, 3);
    meter_read(meter, false);
    assert_int_equal(script.walks[1], 1);
    assert_ceiling(4 * MIB + 512 * KIB, 4 * MIB + 200 * KIB); /* the reading may be that far off */

    meter_note_end(meter, 4);
    assert_ceiling(4 * MIB + 512 * KIB, 4 * MIB + 200 * KIB);
    script.run_times[2]++;
    meter_read(meter, false);
    assert_true(script.counts[1] == 2 && script.walks[1] == 2 && script.walks[2] == 4);
    assert_anonymous_ceiling(4);
}

static void releases_add_up_afresh_after_a_ceiling_or_a_reading(void **state)
{
    (void)state;
    struct meter *meter = start_script(1);
    script.shares[1].reading.proportional.bytes = 200 * MIB;
    meter_read(meter, true);
    const struct levels slack = {64 * KIB, MIB};
    meter_needs_reading(meter, slack);
    meter_read(meter, true);
    meter_needs_reading(meter, slack);
    assert_int_equal(script.counts[1], 2);
    meter_needs_reading(meter, (struct levels){0, 1});
    assert_int_equal(script.counts[1], 3);
    meter_needs_reading(meter, slack);
    assert_int_equal(script.counts[1], 3);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(random_histories_find_the_true_peak),
        cmocka_unit_test(small_releases_cost_nothing_until_they_add_up),
        cmocka_unit_test(the_slack_of_a_small_tree_grows_with_its_processes),
        cmocka_unit_test(nothing_is_read_below_the_peak),
        cmocka_unit_test(a_profilers_own_pages_lower_the_bar),
        cmocka_unit_test(a_reading_costs_what_has_run),
        cmocka_unit_test(the_ceiling_of_strangers_is_the_sum_of_their_counters),
        cmocka_unit_test(a_family_grows_by_what_its_members_may_have_copied),
        cmocka_unit_test(a_later_fork_keeps_what_the_parent_had_gained),
        cmocka_unit_test(what_a_reading_found_private_cannot_be_copied_and_ends_with_its_owner),
        cmocka_unit_test(up_to_sixteen_spaces_are_counted_whether_or_not_they_have_run),
        cmocka_unit_test(sleepers_are_walked_once_what_others_shared_adds_up_to_the_slack),
        cmocka_unit_test(releases_add_up_afresh_after_a_ceiling_or_a_reading),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
