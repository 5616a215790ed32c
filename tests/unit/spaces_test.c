#include "base/heap.h"
#include "base/random.h"
#include "model/strategy.h"
#include "spaces/map_tree.h"
#include "tests/unit/unit.h"

static void map(const struct mapbench_storage *storage, struct mapbench_space *space,
                uint64_t start, uint64_t end, uint64_t *counters)
{
    storage->map(counters, space, &(struct mapbench_mapping){.start = start, .end = end});
}

static void trimming_never_shows_in_relatives(void **state)
{
    (void)state;
    registry_for_each(struct strategy, strategy, &strategies) {
        const struct mapbench_storage *storage = strategy->storage;
        for (size_t writer = 0; writer < 3; writer++) {
            struct mapbench_space family[3] = {{0}};
            uint64_t counters[MAPBENCH_COUNTERS] = {0};
            map(storage, &family[0], 100, 200, counters);
            storage->inherit(counters, &family[1], &family[0]);
            storage->inherit(counters, &family[2], &family[0]);
            map(storage, &family[writer], 120, 150, counters);
            for (size_t i = 0; i < 3; i++) {
                assert_int_equal(storage->next(counters, &family[i], 100)->end,
                                 i == writer ? 120 : 200);
                assert_int_equal(storage->next(counters, &family[i], 160)->pgoff,
                                 i == writer ? 50 : 0);
                assert_int_equal(storage->count(counters, &family[i]), i == writer ? 3 : 1);
            }
            assert_int_equal(counters[COW_COPIES], storage == &shared_storage);
            assert_int_equal(counters[TABLES_COPIED],
                             storage == &lent_storage || storage == &array_lent_storage);
            for (size_t i = 0; i < 3; i++)
                storage->clear(counters, &family[i]);
            assert_int_equal(heap_counts()->live_bytes, 0);
        }
    }
}

static size_t checked_weight(const struct node *node)
{
    if (!node)
        return 1;
    size_t left = checked_weight(node->left), right = checked_weight(node->right);
    assert_true(left <= 3 * right && right <= 3 * left);
    assert_int_equal(node->count, left + right - 1);
    return left + right;
}

static void trees_stay_balanced(void **state)
{
    (void)state;
    struct mapbench_space spaces[4] = {{0}};
    uint64_t counters[MAPBENCH_COUNTERS] = {0};
    struct random random = {3};
    for (uint64_t step = 0; step < 20000; step++) {
        size_t i = random_below(&random, LENGTH(spaces));
        uint64_t start = step % 3 ? random_below(&random, 20000) : step;
        map(&persistent_storage, &spaces[i], start,
            start + 1 + random_below(&random, step % 100 ? 8 : 8000), counters);
        checked_weight(spaces[i].maps);
        if (step % 500 == 0) {
            persistent_storage.clear(counters, &spaces[i]);
            persistent_storage.inherit(counters, &spaces[i], &spaces[(i + 1) % LENGTH(spaces)]);
        }
    }
    for (size_t i = 0; i < LENGTH(spaces); i++)
        persistent_storage.clear(counters, &spaces[i]);
    assert_int_equal(heap_counts()->live_bytes, 0);
}

static void lean_forks_in_constant_and_maps_in_logarithmic_space(void **state)
{
    (void)state;
    enum {
        LOG_MAPS = 16,
        MAPS = 1 << LOG_MAPS
    };
    struct mapbench_space parent = {0}, child = {0};
    uint64_t counters[MAPBENCH_COUNTERS] = {0};
    for (uint64_t i = 0; i < MAPS; i++)
        map(&persistent_storage, &parent, 10 * i, 10 * i + 10, counters);
    uint64_t before = heap_counts()->allocations;
    persistent_storage.inherit(counters, &child, &parent);
    assert_int_equal(heap_counts()->allocations, before);

    map(&persistent_storage, &child, 12345, (uint64_t)9 * MAPS, counters); /* evicts most of them */
    assert_in_range(heap_counts()->allocations - before, 1, 8 * LOG_MAPS);
    assert_int_equal(persistent_storage.count(counters, &parent), MAPS);
    persistent_storage.clear(counters, &parent);
    persistent_storage.clear(counters, &child);
    assert_int_equal(heap_counts()->live_bytes, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(trimming_never_shows_in_relatives),
        cmocka_unit_test(trees_stay_balanced),
        cmocka_unit_test(lean_forks_in_constant_and_maps_in_logarithmic_space),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
