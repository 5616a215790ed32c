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

struct lone_space {
    struct counters counters;
    struct footprint common;
};

static struct counters count_lone(void *lone, uint64_t space, bool is_alone)
{
    (void)space, (void)is_alone;
    return ((struct lone_space *)lone)->counters;
}

static struct footprint common_of_lone(void *lone)
{
    return ((struct lone_space *)lone)->common;
}

static void each_part_alone_can_call_for_a_reading(void **state)
{
    (void)state;
    const struct lone_space grown[] = {{{.anonymous_bytes = MIB}},
                                       {{.file_bytes = MIB}},
                                       {{.other_bytes = MIB}},
                                       {.common = {{[PART_SHMEM] = MIB}}}};
    for (size_t i = 0; i < LENGTH(grown); i++) {
        struct lone_space lone = {0};
        struct meter meter = meter_new(
            (struct meter_source){&lone, .count = count_lone, .common = common_of_lone}, 4 * KIB);
        meter_note_exec(&meter, 1);
        assert_false(meter_needs_reading(&meter, UNKNOWN_LEVELS));
        lone = grown[i];
        assert_true(meter_needs_reading(&meter, UNKNOWN_LEVELS));
        meter_free(&meter);
    }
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

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(random_histories_find_the_true_peak),
        cmocka_unit_test(small_releases_cost_nothing_until_they_add_up),
        cmocka_unit_test(the_slack_of_a_small_tree_grows_with_its_processes),
        cmocka_unit_test(nothing_is_read_below_the_peak),
        cmocka_unit_test(each_part_alone_can_call_for_a_reading),
        cmocka_unit_test(a_profilers_own_pages_lower_the_bar),
        cmocka_unit_test(a_reading_costs_what_has_run),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
