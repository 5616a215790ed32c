#include "bench/naive.h"
#include "tests/unit/unit.h"

enum {
    SEEDS = 300
};

static uint64_t check_all(const struct strategy *strategy, bool with_window)
{
    static struct history history;
    uint64_t located = 0;
    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        history_make(&history, seed);
        struct verdict verdict = naive_check(&history, strategy, with_window ? 1 + seed % 30 : 0);
        assert_string_equal(verdict.fault, "");
        located += verdict.located_samples;
    }
    return located;
}

static void every_strategy_matches_the_naive_model(void **state)
{
    (void)state;
    registry_for_each(struct strategy, strategy, &strategies)
        assert_true(check_all(strategy, false) > (uint64_t)SEEDS * HISTORY_EVENTS / 10);
}

static void a_window_is_exact_until_it_says_otherwise(void **state)
{
    (void)state;
    assert_true(check_all(STRATEGY_LEAN, true) > (uint64_t)SEEDS * 10);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_strategy_matches_the_naive_model),
        cmocka_unit_test(a_window_is_exact_until_it_says_otherwise),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
