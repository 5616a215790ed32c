#include "base/heap.h"
#include "base/random.h"
#include "model/strategy.h"
#include "spaces/tree.h"
#include "tests/unit/unit.h"

static void map(const struct storage *storage, struct space *space, uint64_t start, uint64_t end,
                struct space_stats *stats)
{
    storage->map(space, &(struct mapping){.start = start, .end = end}, stats);
}

static void trimming_never_shows_in_relatives(void **state)
{
    (void)state;
    registry_for_each(struct strategy, strategy, &strategies) {
        const struct storage *storage = strategy->storage;
        for (size_t writer = 0; writer < 3; writer++) {
            struct space family[3] = {{0}};
            struct space_stats stats = {0};
            map(storage, &family[0], 100, 200, &stats);
            storage->inherit(&family[1], &family[0], &stats);
            storage->inherit(&family[2], &family[0], &stats);
            map(storage, &family[writer], 120, 150, &stats);
            for (size_t i = 0; i < 3; i++) {
                assert_int_equal(storage->next(&family[i], 100)->end, i == writer ? 120 : 200);
                assert_int_equal(storage->next(&family[i], 160)->pgoff, i == writer ? 50 : 0);
                assert_int_equal(storage->count(&family[i]), i == writer ? 3 : 1);
            }
            assert_int_equal(stats.cow_copies, storage == &shared_storage);
            assert_int_equal(stats.tables_copied, storage == &lent_storage);
            for (size_t i = 0; i < 3; i++)
                storage->clear(&family[i]);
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
    struct space spaces[4] = {{0}};
    struct space_stats stats = {0};
    struct random random = {3};
    for (uint64_t step = 0; step < 20000; step++) {
        size_t i = random_below(&random, LENGTH(spaces));
        uint64_t start = step % 3 ? random_below(&random, 20000) : step;
        map(&persistent_storage, &spaces[i], start,
            start + 1 + random_below(&random, step % 100 ? 8 : 8000), &stats);
        checked_weight(spaces[i].maps);
        if (step % 500 == 0) {
            persistent_storage.clear(&spaces[i]);
            persistent_storage.inherit(&spaces[i], &spaces[(i + 1) % LENGTH(spaces)], &stats);
        }
    }
    for (size_t i = 0; i < LENGTH(spaces); i++)
        persistent_storage.clear(&spaces[i]);
    assert_int_equal(heap_counts()->live_bytes, 0);
}

static void lean_forks_in_constant_and_maps_in_logarithmic_space(void **state)
{
    (void)state;
    enum {
        LOG_MAPS = 16,
        MAPS = 1 << LOG_MAPS
    };
    struct space parent = {0}, child = {0};
    struct space_stats stats = {0};
    for (uint64_t i = 0; i < MAPS; i++)
        map(&persistent_storage, &parent, 10 * i, 10 * i + 10, &stats);
    uint64_t before = heap_counts()->allocations;
    persistent_storage.inherit(&child, &parent, &stats);
    assert_int_equal(heap_counts()->allocations, before);

    map(&persistent_storage, &child, 12345, (uint64_t)9 * MAPS, &stats); /* evicts most of them */
    assert_in_range(heap_counts()->allocations - before, 1, 8 * LOG_MAPS);
    assert_int_equal(persistent_storage.count(&parent), MAPS);
    persistent_storage.clear(&parent);
    persistent_storage.clear(&child);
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
