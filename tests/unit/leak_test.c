/* Made-up servers, whose leaks are known. MAPBENCH_SEED draws another thousand of them. */
#include "footprint/leak.h"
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
        cmocka_unit_test(test_too_few_readings_give_no_rate),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
