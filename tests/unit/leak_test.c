/* Made-up servers, whose leaks are known. MAPBENCH_SEED draws another thousand of them. */
#include "base/random.h"
#include "footprint/leak.h"
#include "run/leak_figures.h"
#include "unit.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#define READING_SECONDS 0.02
#define READY_SECONDS 1.0

enum shape {
    FLAT,
    WARM_UP,
    STEPS,
    SAWTOOTH,
    COLLECTOR,
    BURSTS,
    SHAPES
};

enum {
    SERVERS = 1000,
    MOST_STEPS = 3
};

struct server {
    unsigned short random[3];
    enum shape shape;
    bool has_threads;
    double seconds, base, swing, period, jitter, leak, grain;
    double steps[MOST_STEPS];
    double cycle_start, cycle_end, cycle_swing, survivors;
};

static double between(struct server *server, double low, double high)
{
    return low + (high - low) * erand48(server->random);
}

static double about(struct server *server, double low, double high)
{
    return exp(between(server, log(low), log(high)));
}

static bool has_cycles(const struct server *server)
{
    return server->shape >= SAWTOOTH;
}

/* A leak adds at least 2 MiB in the watch, and in each cycle more than a collector's floor varies.
 */
static struct server server_of(unsigned seed, unsigned number)
{
    struct server server = {{0x330e, (unsigned short)number, (unsigned short)seed},
                            .shape = number % SHAPES};
    for (int i = 0; i < 8; i++)
        erand48(server.random);
    server.has_threads = server.shape == COLLECTOR;
    server.seconds = about(&server, 5, 120);
    server.base = number / SHAPES % 2 ? 8.0 * GIB : 4.0 * MIB;
    server.swing = about(&server, 2.0 * MIB, 256.0 * MIB);
    server.period = server.seconds / about(&server, 1.5, 40);
    server.jitter = about(&server, 1.0 * KIB, 256.0 * KIB);
    server.grain = between(&server, 0, 1) < 0.5 ? 4.0 * KIB : 128.0 * KIB;
    double least = MAX(2.0 * MIB / server.seconds,
                       (server.shape == COLLECTOR) * server.swing / 10 / server.period);
    server.leak = number / SHAPES / 2 % 2 ? least * about(&server, 1, 30) : 0;
    for (size_t i = 0; i < MOST_STEPS; i++)
        server.steps[i] = between(&server, 0, i ? 2 * server.seconds : server.seconds);
    server.cycle_end = -between(&server, 0, server.period);
    return server;
}

static double phase_at(struct server *server, double seconds)
{
    while (seconds >= server->cycle_end) {
        bool is_even = server->shape == SAWTOOTH;
        server->cycle_start = server->cycle_end;
        server->cycle_end += server->period * (is_even ? 1 : between(server, 0.7, 1.3));
        server->cycle_swing = server->swing * (is_even ? 1 : between(server, 0.6, 1));
        server->survivors = server->shape == COLLECTOR ? between(server, 0, server->swing / 10) : 0;
    }
    return (seconds - server->cycle_start) / (server->cycle_end - server->cycle_start);
}

static double shape_at(struct server *server, double seconds)
{
    double phase = phase_at(server, seconds), bytes = 0;
    switch (server->shape) {
    case WARM_UP: /* by a ramp, or as a cache fills */
        return server->swing * (server->steps[1] < server->seconds
                                    ? MIN(seconds / (0.8 * server->steps[0]), 1)
                                    : 1 - exp(-seconds / (server->steps[0] / 4)));
    case STEPS:
        for (size_t i = 0; i < MOST_STEPS; i++)
            bytes += seconds > server->steps[i] ? server->swing / (double)(i + 1) : 0;
        return bytes;
    case SAWTOOTH:
    case COLLECTOR:
        return server->survivors + phase * server->cycle_swing;
    case BURSTS:
        return phase > 0.7 ? server->cycle_swing : 0;
    default:
        return 0;
    }
}

static struct leak watch(struct server *server)
{
    struct trend trend = {0};
    trend_add(&trend, 0, 0);
    double now = 0;
    while (now < server->seconds) {
        trend_add(&trend, READY_SECONDS + now,
                  server->base + shape_at(server, now) + between(server, 0, server->jitter) +
                      floor(server->leak * now / server->grain) * server->grain);
        now += between(server, 0, 2 * READING_SECONDS);
    }
    return leak_judge(&trend, READY_SECONDS, server->has_threads);
}

static void test_a_thousand_servers(void **state)
{
    (void)state;
    const char *seed = getenv("MAPBENCH_SEED");
    unsigned wrong = 0, long_enough = 0, answered = 0, leaks = 0, close = 0;
    for (unsigned number = 0; number < SERVERS; number++) {
        struct server server = server_of(seed ? (unsigned)strtoul(seed, NULL, 10) : 0, number);
        struct leak leak = watch(&server);
        bool is_long = !has_cycles(&server) || server.seconds >= 5 * server.period;
        wrong += leak.answer == (server.leak ? LEAK_NO : LEAK_YES);
        long_enough += is_long;
        answered += is_long && leak.answer != LEAK_UNKNOWN;
        leaks += leak.answer == LEAK_YES;
        close += leak.answer == LEAK_YES && fabs(leak.rate - server.leak) <= server.leak / 4;
        assert_true(leak.low <= leak.rate && leak.rate <= leak.high);
        assert_true(leak.watch_seconds > 1.9 * server.seconds);
    }
    printf(
        "%u of %d wrong; %u of %u with five cycles or none answered; %u of %u rates within 25%%\n",
        wrong, SERVERS, answered, long_enough, close, leaks);
    assert_true(wrong <= SERVERS / 100);
    assert_true(answered >= 0.85 * long_enough);
    assert_true(close >= 0.9 * leaks);
}

static void test_no_states_what_could_have_hidden(void **state)
{
    (void)state;
    struct server server = {.seconds = 20, .period = 1, .leak = 8.0 * KIB, .grain = 4.0 * KIB};
    struct leak brief = watch(&server);
    assert_int_equal(brief.answer, LEAK_NO);
    assert_true(brief.high > server.leak && brief.high < 64.0 * KIB);
    server.seconds = 200;
    assert_int_equal(watch(&server).answer, LEAK_YES);
}

static void test_the_advice_settles_a_slow_cycle(void **state)
{
    (void)state;
    struct server server = {
        .shape = SAWTOOTH, .seconds = 25, .swing = 32.0 * MIB, .period = 10, .grain = 1};
    struct server again = server;
    struct leak brief = watch(&server);
    assert_int_equal(brief.answer, LEAK_UNKNOWN);
    again.seconds = brief.watch_seconds;
    assert_int_equal(watch(&again).answer, LEAK_NO);
}

static void test_a_small_rise_may_be_garbage_that_is_not_collected_yet(void **state)
{
    (void)state;
    struct server server = {.seconds = 20, .period = 1, .leak = 200.0 * KIB, .grain = 4.0 * KIB};
    assert_int_equal(watch(&server).answer, LEAK_YES);
    server.has_threads = true;
    struct leak brief = watch(&server);
    assert_true(brief.answer == LEAK_UNKNOWN && brief.low > 0);
    server.seconds = brief.watch_seconds;
    assert_int_equal(watch(&server).answer, LEAK_YES);
}

/* Bursts make the cycles long, so the level end lies in the last one, which is cut short. */
static void test_a_rise_that_ended_in_the_last_cycle_is_no_leak(void **state)
{
    (void)state;
    for (int level_from = 155; level_from <= 200; level_from += 45) {
        struct trend trend = {0};
        for (int now = 0; now < 200; now++)
            trend_add(&trend, now,
                      MIN(now, level_from) * 64.0 * KIB + (now / 20 == 2) * 32.0 * MIB);
        assert_int_equal(leak_judge(&trend, 0, false).answer,
                         level_from < 200 ? LEAK_UNKNOWN : LEAK_YES);
    }
}

static void test_steps_are_no_leak_but_widen_the_bound(void **state)
{
    (void)state;
    for (int steps = 1; steps <= 2; steps++) {
        struct trend trend = {0};
        for (int now = 0; now < 200; now++)
            trend_add(&trend, now, ((now > 130) + (steps > 1 && now > 170)) * 10.0 * MIB);
        struct leak leak = leak_judge(&trend, 0, false);
        assert_int_equal(leak.answer, steps > 1 ? LEAK_UNKNOWN : LEAK_NO);
        assert_true(leak.rate == 0 && leak.low == 0 && leak.high >= steps * 10.0 * MIB / 100);
    }
}

static void test_start_up_is_left_out_and_a_steady_rate_is_exact(void **state)
{
    (void)state;
    struct trend trend = {0};
    for (int now = 0; now < 200; now++)
        trend_add(&trend, now, (now < 150 ? now : 150) * 1.0 * MIB);
    assert_int_equal(leak_judge(&trend, 150, false).answer, LEAK_NO);
    trend.count = 150;
    struct leak leak = leak_judge(&trend, 0, false);
    assert_true(leak.answer == LEAK_YES && leak.rate == MIB);
    assert_true(0.99 * MIB < leak.low && leak.low < MIB && MIB < leak.high &&
                leak.high < 1.01 * MIB);
}

static void test_most_runs_must_agree(void **state)
{
    (void)state;
    assert_int_equal(leak_by_vote(3, 2, 5), LEAK_YES);
    assert_int_equal(leak_by_vote(0, 1, 1), LEAK_NO);
    assert_int_equal(leak_by_vote(1, 1, 2), LEAK_UNKNOWN);
    assert_int_equal(leak_by_vote(2, 0, 5), LEAK_UNKNOWN);
}

static void test_too_few_readings_give_no_rate(void **state)
{
    (void)state;
    struct trend trend = {0};
    for (int readings = 0; readings < 5; readings++) {
        struct leak leak = leak_judge(&trend, 0, false);
        assert_true(leak.answer == LEAK_UNKNOWN && !leak.has_rate && leak.watch_seconds > 0);
        trend_add(&trend, readings, readings * (double)GIB);
    }
}

/* The rules one by one, on curves that are short enough to work out by hand. */

#define BATCHES (256.0 * KIB) /* by which the kernel's counters may be off */
#define assert_near(found, expected) assert_true(fabs((found) - (expected)) < 1e-3)

/* One reading a second. Neither when it starts nor how high has any bearing. */
static struct leak judge(const double *bytes, size_t count, bool has_threads)
{
    struct trend trend = {count};
    for (size_t i = 0; i < count; i++)
        trend.points[i] = (struct trend_point){100 + (double)i, GIB + bytes[i]};
    return leak_judge(&trend, 100, has_threads);
}

/* Each digit is a reading, in that unit, on top of a steady leak. */
static struct leak judge_drawn(const char *digits, double unit, double rate)
{
    double bytes[TREND_POINTS];
    for (size_t i = 0; digits[i]; i++)
        bytes[i] = (digits[i] - '0') * unit + (double)i * rate;
    return judge(bytes, strlen(digits), false);
}

static void test_answers_have_their_names(void **state)
{
    (void)state;
    assert_string_equal(leak_answer_names[LEAK_UNKNOWN], "unknown");
    assert_string_equal(leak_answer_names[LEAK_YES], "yes");
    assert_string_equal(leak_answer_names[LEAK_NO], "no");
}

/* A cycle is twice as long as the curve stays above the middle of its fall. */
static void test_the_advice_is_twice_the_watch_or_eight_of_its_slowest_cycles(void **state)
{
    (void)state;
    const struct {
        const char *curve;
        double seconds;
    } cases[] = {{"", 4},
                 {"00", 4},
                 {"000000000900000000000", 2 * 20},
                 {"000000000990000000000", 8 * 6},
                 {"000001234567800000000", 8 * 10},
                 {"000008765432100000000", 8 * 10},
                 {"000009999900099900000", 8 * 12},
                 {"000009000055555000000", 8 * 12},
                 {"000009905555500000000", 8 * 12},
                 {"000004444488800000000", 8 * 8},
                 {"000000000000000099990", 8 * 10},
                 {"099900000000000000000", 8 * 8},
                 {"499900000000000000000", 8 * 8},
                 {"488800000000000000000", 8 * 8},
                 {"099000000000000000000", 2 * 20},  /* it is over within the first fifth */
                 {"999999990000000000000", 2 * 20}}; /* it never rose */
    for (size_t i = 0; i < LENGTH(cases); i++)
        assert_int_equal(judge_drawn(cases[i].curve, MIB, 0).watch_seconds, cases[i].seconds);
    assert_int_equal(judge_drawn("000001111100000000000", BATCHES, 0).watch_seconds, 2 * 20);
    assert_int_equal(judge_drawn("000001111100000000000", BATCHES + 1, 0).watch_seconds, 8 * 12);
}

/* What could hide under a level floor is the counters' error, over the time that was judged. */
static double seconds_judged(struct leak leak)
{
    assert_true(leak.answer == LEAK_NO && leak.has_rate && leak.rate == 0 && leak.low == 0);
    return BATCHES / leak.high;
}

static void test_the_later_half_of_a_floor_is_judged_but_no_fewer_than_eight_points(void **state)
{
    (void)state;
    const struct {
        size_t readings;
        double apart, judged;
    } cases[] = {
        {6, 1, 4},     {9, 1, 7},          {17, 1, 7},    {19, 1, 8}, {129, 1, 62},
        {385, 1, 186}, {20, 0.125, 0.875}, {21, 0.125, 1}}; /* cycles of a 64th, or 0.25 s */
    for (size_t i = 0; i < LENGTH(cases); i++) {
        struct trend trend = {0};
        for (size_t reading = 0; reading < cases[i].readings; reading++)
            trend_add(&trend, (double)reading * cases[i].apart, GIB);
        assert_near(seconds_judged(leak_judge(&trend, 0, false)), cases[i].judged);
    }
}

static void test_the_floor_is_the_troughs_of_the_cycles_that_have_had_their_fall(void **state)
{
    (void)state;
    assert_near(seconds_judged(judge_drawn("0123012301230123012301230", MIB, 0)), 24);
    assert_near(seconds_judged(judge_drawn("0123012301230123012301230123", MIB, 0)), 24);
    assert_near(seconds_judged(judge_drawn("00000000900000000", MIB, 0)), 11);
}

static void test_a_steady_rise_is_a_leak_once_it_exceeds_the_counters_error(void **state)
{
    (void)state;
    struct leak leak = judge_drawn("00000000000000000", 0, MIB);
    assert_true(leak.answer == LEAK_YES && leak.rate == MIB);
    assert_near(leak.low, MIB - BATCHES / 7);
    assert_near(leak.high, MIB + BATCHES / 7);
    assert_int_equal(judge_drawn("000000", 0, BATCHES / 4).answer, LEAK_NO);
    assert_int_equal(judge_drawn("000000", 0, BATCHES / 4 + 1).answer, LEAK_YES);
    assert_near(seconds_judged(judge_drawn("000000", 0, -1.0 * KIB)), 4);
}

/* By Mann and Kendall, at 99%, so many of the slopes between n points lie beyond each bound. */
static void test_the_bounds_are_those_of_the_slopes_between_all_pairs(void **state)
{
    (void)state;
    const struct {
        size_t points, beyond;
    } cases[] = {{8, 4}, {9, 6}, {12, 16}, {20, 59}, {31, 164}};
    struct random dice = {1};
    for (size_t i = 0; i < LENGTH(cases); i++) {
        size_t n = cases[i].points, low = 0, slow = 0, high = 0;
        double bytes[64] = {0}, blur = BATCHES / (double)(n - 1);
        for (size_t now = 1; now <= 2 * n; now++)
            bytes[now] = bytes[now - 1] + (double)(MIB + random_below(&dice, MIB / 4));
        struct leak leak = judge(bytes, 2 * n + 1, false);
        for (size_t a = n; a < 2 * n; a++) {
            for (size_t b = a + 1; b < 2 * n; b++) {
                double slope = (bytes[b] - bytes[a]) / (double)(b - a);
                low += slope < leak.low + blur - 1e-3;
                slow += slope < leak.rate;
                high += slope > leak.high - blur + 1e-3;
            }
        }
        assert_true(low == cases[i].beyond && high == cases[i].beyond);
        assert_int_equal(slow, n * (n - 1) / 4);
    }
}

static void
test_a_rise_must_exceed_the_garbage_or_the_slow_cycle_that_could_explain_it(void **state)
{
    (void)state;
    for (int more = 0; more <= 1; more++) {
        double bytes[41], rate = (8 * MIB + BATCHES) / 4 + more;
        for (size_t i = 0; i < 6; i++)
            bytes[i] = (double)i * rate;
        struct leak leak = judge(bytes, 6, true);
        assert_int_equal(leak.answer, more ? LEAK_YES : LEAK_UNKNOWN);
        assert_near(leak.watch_seconds, 4 * 8 * MIB / rate);
    }
    /* The deeper of the two falls by 9 MiB less a second's leak. */
    const char *bumps = "0009999999900555555550000000000000000000000000000";
    assert_int_equal(judge_drawn(bumps, MIB, 300 * KIB).answer, LEAK_UNKNOWN);
    assert_int_equal(judge_drawn(bumps, MIB, 500 * KIB).answer, LEAK_YES);
    assert_near(judge_drawn(bumps, MIB, 64 * KIB).watch_seconds, 4 * (9 * 16 - 1));
}

static void test_a_step_is_taken_out_wherever_it_lies(void **state)
{
    (void)state;
    for (size_t at = 1; at < 8; at++) {
        char curve[] = "111111111";
        memset(curve, '0', at);
        struct leak level = judge_drawn(curve, BATCHES + 1, 0),
                    rising = judge_drawn(curve, 3 * MIB + 1, MIB);
        assert_true(level.answer == LEAK_NO && rising.answer == LEAK_YES);
        assert_near(level.high, (2 * BATCHES + 1) / 7);
        assert_near(rising.high, MIB + BATCHES / 7);
    }
    assert_true(judge_drawn("000011111", BATCHES, 0).rate > 0);
    assert_true(judge_drawn("000011111", 3 * MIB, MIB).rate > MIB);
}

static void test_steps_that_recur_are_the_stairs_of_a_leak(void **state)
{
    (void)state;
    assert_true(judge_drawn("000000000000000000011112222333333", MIB, 0).rate == 0);
    assert_true(judge_drawn("000000000000000000011122233344444", MIB, 0).rate > 0);
    /* Among few points, it is enough that half of the moves are such. */
    assert_true(judge_drawn("000111222", MIB, 0).rate == 0);
    assert_true(judge_drawn("011122233", MIB, 0).rate > 0);
}

/* In the last two seconds it should gain a third of 1200 KiB, less the counters' error. */
static void test_the_last_reading_can_show_that_a_rise_has_ended(void **state)
{
    (void)state;
    for (int which = 0; which < 4; which++) {
        bool has_ended = which & 1, has_step = which & 2;
        double bytes[9];
        for (size_t i = 0; i < 8; i++)
            bytes[i] = (double)(i * 600 * KIB + (has_step && i > 2 ? 10 * MIB : 0));
        bytes[8] = bytes[6] + 400 * KIB - BATCHES + (has_ended ? -1 : 1);
        struct leak leak = judge(bytes, LENGTH(bytes), false);
        assert_int_equal(leak.answer, has_ended ? LEAK_UNKNOWN : LEAK_YES);
        assert_int_equal(leak.low == 0, has_ended);
    }
}

/* Five points, so that each is a part of its own. Their scatter is the second largest deviation. */
static void test_a_rise_that_has_lost_a_third_of_its_pace_is_no_leak(void **state)
{
    (void)state;
    const struct {
        double moves[4];
        bool is_leak;
    } cases[] = {{{9, 9, 9, 7}, true},
                 {{9, 9, 9, 5}, false},
                 /* If it only slows, the first move is the measure: 16 + 6 against 40 - 6. */
                 {{40, 24, 20, 16}, false},
                 {{38, 24, 20, 16}, true},
                 {{40, 20, 24, 16}, false}, /* by less than the scatter, it did not speed up */
                 {{40, 18, 23, 16}, true}};
    for (size_t i = 0; i < LENGTH(cases); i++) {
        for (int apart = 1; apart <= 10; apart += 9) {
            struct trend trend = {0};
            double bytes = 0;
            for (int now = 0; now < 6; now++) {
                trend_add(&trend, now * apart, bytes);
                bytes += cases[i].moves[MIN(now, 3)] * MIB;
            }
            assert_int_equal(leak_judge(&trend, 0, false).answer,
                             cases[i].is_leak ? LEAK_YES : LEAK_UNKNOWN);
        }
    }
}

static void test_a_leak_rises_from_each_fifth_of_the_floor_to_the_next(void **state)
{
    (void)state;
    assert_int_equal(judge_drawn("000000000001222345678", MIB, 0).answer, LEAK_YES);
    assert_int_equal(judge_drawn("000000000001222234567", MIB, 0).answer, LEAK_UNKNOWN);
}

static void test_no_needs_a_floor_that_has_not_risen_from_its_lowest(void **state)
{
    (void)state;
    assert_int_equal(judge_drawn("111111111111111111110000000011111", 200 * KIB, 0).answer,
                     LEAK_NO);
    assert_int_equal(judge_drawn("111111111111111111110000000112222", 200 * KIB, 0).answer,
                     LEAK_UNKNOWN);
}

/* At 90%, more than 8 of the 28 slopes must be within the counters' error: here 9, and then 8. */
static void test_a_noisy_floor_that_may_be_rising_is_too_suspect_for_no(void **state)
{
    (void)state;
    assert_int_equal(judge_drawn("003125566", 64 * KIB, 0).answer, LEAK_NO);
    assert_int_equal(judge_drawn("012143655", 64 * KIB, 0).answer, LEAK_UNKNOWN);
}

static void test_a_collector_that_doubles_its_heap_may_be_leaking(void **state)
{
    (void)state;
    for (int warm_up = 0; warm_up <= 16; warm_up += 16) {
        double bytes[40];
        for (size_t i = 0; i < LENGTH(bytes); i++)
            bytes[i] = ((i >= 10) * warm_up + (i >= 30) * 32) * (double)MIB;
        assert_int_equal(judge(bytes, LENGTH(bytes), false).answer, LEAK_NO);
        assert_int_equal(judge(bytes, LENGTH(bytes), true).answer,
                         warm_up ? LEAK_UNKNOWN : LEAK_NO);
    }
}

static void test_a_doubtful_rise_gives_no_rate_beside_a_larger_step(void **state)
{
    (void)state;
    double bytes[40];
    for (size_t i = 0; i < LENGTH(bytes); i++)
        bytes[i] = (double)(i * 100 * KIB + (i >= 30) * (32 * MIB));
    struct leak leak = judge(bytes, LENGTH(bytes), true);
    assert_true(leak.answer == LEAK_UNKNOWN && !leak.low && leak.high > 32.0 * MIB / 20);
}

static void test_the_heap_decides_only_where_it_rises_and_the_footprint_does_not(void **state)
{
    (void)state;
    const struct leak none = {0}, flat = {LEAK_NO, .high = 1}, noisy = {.high = 3},
                      rising = {.low = 4, .high = 6}, leaking = {LEAK_YES, .low = 5, .high = 7},
                      faster = {LEAK_YES, .low = 8, .high = 9};
    const struct {
        struct leak footprint, heap;
        bool has_java;
        struct leak wanted;
    } known[] = {{flat, none, false, flat},
                 {flat, noisy, false, {LEAK_NO, .high = 3}},
                 {flat, rising, false, {LEAK_UNKNOWN, HIDDEN_IN_FREE_MEMORY, .high = 6}},
                 {flat, leaking, true, {LEAK_YES, HIDDEN_IN_FREE_MEMORY, .high = 7}},
                 {flat, flat, true, {LEAK_UNKNOWN, HIDDEN_IN_JAVA_HEAP, .high = 1}},
                 {noisy, flat, true, noisy},
                 {rising, flat, false, rising},
                 {rising, leaking, false, leaking},
                 {leaking, faster, true, leaking}};
    for (size_t i = 0; i < LENGTH(known); i++) {
        struct leak found = leak_of_both(known[i].footprint, known[i].heap, known[i].has_java);
        assert_int_equal(found.answer, known[i].wanted.answer);
        assert_int_equal(found.hidden_in, known[i].wanted.hidden_in);
        assert_true(found.high == known[i].wanted.high);
    }
}

/* One run of 20 s, with a flat footprint and a heap that gains 256 KiB a second. */
static void assert_said(const char *program, bool is_probed, bool has_objects, const char *answer,
                        const char *hidden_in)
{
    struct results results = results_new((const char *[]){"mapbench", NULL});
    struct result *result = results_add(&results, "run", "server");
    struct role role = {0};
    struct watched watched = {.footprint.roles = {&role, 1}};
    struct command_outcome probed = {.heap.has_objects = has_objects};
    text_format(role.name, sizeof role.name, "%s", program);
    for (int i = 0; i < 80; i++) {
        trend_add(&watched.footprint.growth, i / 4.0, GIB);
        trend_add(&probed.heap.growth, i / 4.0, i * 64.0 * KIB);
    }
    *array_push(HEAP_ANALYSIS, &result->breakdowns) = (struct breakdown){0};
    leak_figures_add(result, &watched, is_probed ? &probed : NULL);
    assert_string_equal(result->leak.answer, answer);
    assert_string_equal(result->leak.hidden_in ? result->leak.hidden_in : "", hidden_in);
    assert_int_equal(result_count(result, METRIC_footprint_growth_bytes_per_second),
                     is_probed * (256 * KIB));
    results_free(&results);
}

static void test_a_result_says_where_a_leak_hides(void **state)
{
    (void)state;
    assert_said("app", false, false, "no", "");
    assert_said("app", true, false, "yes", "free_memory");
    assert_said("python3", true, true, "unknown", "free_memory"); /* they may be garbage */
    assert_said("java", false, false, "unknown", "java_heap");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_thousand_servers),
        cmocka_unit_test(test_no_states_what_could_have_hidden),
        cmocka_unit_test(test_the_advice_settles_a_slow_cycle),
        cmocka_unit_test(test_a_small_rise_may_be_garbage_that_is_not_collected_yet),
        cmocka_unit_test(test_a_rise_that_ended_in_the_last_cycle_is_no_leak),
        cmocka_unit_test(test_steps_are_no_leak_but_widen_the_bound),
        cmocka_unit_test(test_start_up_is_left_out_and_a_steady_rate_is_exact),
        cmocka_unit_test(test_most_runs_must_agree),
        cmocka_unit_test(test_a_result_says_where_a_leak_hides),
        cmocka_unit_test(test_a_collector_that_doubles_its_heap_may_be_leaking),
        cmocka_unit_test(test_a_doubtful_rise_gives_no_rate_beside_a_larger_step),
        cmocka_unit_test(test_the_heap_decides_only_where_it_rises_and_the_footprint_does_not),
        cmocka_unit_test(test_too_few_readings_give_no_rate),
        cmocka_unit_test(test_answers_have_their_names),
        cmocka_unit_test(test_the_advice_is_twice_the_watch_or_eight_of_its_slowest_cycles),
        cmocka_unit_test(test_the_later_half_of_a_floor_is_judged_but_no_fewer_than_eight_points),
        cmocka_unit_test(test_the_floor_is_the_troughs_of_the_cycles_that_have_had_their_fall),
        cmocka_unit_test(test_a_steady_rise_is_a_leak_once_it_exceeds_the_counters_error),
        cmocka_unit_test(test_the_bounds_are_those_of_the_slopes_between_all_pairs),
        cmocka_unit_test(
            test_a_rise_must_exceed_the_garbage_or_the_slow_cycle_that_could_explain_it),
        cmocka_unit_test(test_a_step_is_taken_out_wherever_it_lies),
        cmocka_unit_test(test_steps_that_recur_are_the_stairs_of_a_leak),
        cmocka_unit_test(test_the_last_reading_can_show_that_a_rise_has_ended),
        cmocka_unit_test(test_a_rise_that_has_lost_a_third_of_its_pace_is_no_leak),
        cmocka_unit_test(test_a_leak_rises_from_each_fifth_of_the_floor_to_the_next),
        cmocka_unit_test(test_no_needs_a_floor_that_has_not_risen_from_its_lowest),
        cmocka_unit_test(test_a_noisy_floor_that_may_be_rising_is_too_suspect_for_no),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
