#include "base/names.h"
#include "base/random.h"
#include "base/sort.h"
#include "base/text.h"
#include "tests/unit/unit.h"

#include <stdlib.h>

struct pair {
    uint64_t key, value;
};

static void table_agrees_with_an_array(void **state)
{
    (void)state;
    enum {
        KEYS = 700
    };
    uint64_t expected[KEYS] = {0};
    struct table table = TABLE_OF(HEAP_ANALYSIS, struct pair, value);
    struct random random = {1};
    for (uint64_t step = 1; step < 50000; step++) {
        uint64_t key = random_below(&random, KEYS);
        struct pair *pair = table_find(&table, &key);
        assert_int_equal(pair ? pair->value : 0, expected[key]);
        expected[key] = pair && random_below(&random, 2) ? 0 : step;
        if (expected[key])
            ((struct pair *)table_put(&table, &key))->value = step;
        else
            table_remove(&table, pair);
    }
    table_free(&table);
    assert_int_equal(heap_counts()->live_bytes, 0);
}

static int by_pair(const void *left, const void *right, void *context)
{
    (void)context;
    const struct pair *a = left, *b = right;
    return a->key != b->key ? ORDER(a->key, b->key) : ORDER(a->value, b->value);
}

static void sorts_agree_with_qsort(void **state)
{
    (void)state;
    static struct pair items[3][3000];
    struct random random = {2};
    for (unsigned round = 0; round < 128; round++) {
        size_t count = random_below(&random, round % 2 ? LENGTH(items[0]) : 40);
        for (size_t i = 0; i < count; i++)
            items[0][i] = items[1][i] = items[2][i] = (struct pair){
                round % 7 ? random_next(&random) >> round % 64 : MIN(i, count - i), i};
        qsort_r(items[0], count, sizeof(struct pair), by_pair, NULL);
        sort(items[1], count, sizeof(struct pair), by_pair, NULL);
        sort_by_key(items[2], count, sizeof(struct pair), by_pair);
        assert_memory_equal(items[0], items[1], count * sizeof(struct pair));
        assert_memory_equal(items[0], items[2], count * sizeof(struct pair));
        for (size_t i = 0; i < count; i++)
            if (!i || items[0][i - 1].key < items[0][i].key)
                assert_int_equal(keys_below(&(struct keys){items[0], count, sizeof(struct pair)},
                                            items[0][i].key),
                                 i);
    }
}

static void the_peak_is_split_by_kind(void **state)
{
    (void)state;
    heap_restart();
    void *maps = heap_alloc(HEAP_MAPS, 100), *symbols = heap_alloc(HEAP_SYMBOLS, 50);
    heap_free(HEAP_SYMBOLS, symbols, 50);
    maps = heap_resize(HEAP_MAPS, maps, 100, 120);
    heap_free(HEAP_MAPS, maps, 120);
    const struct heap_counts *counts = heap_counts();
    assert_int_equal(counts->peak_bytes, 150);
    assert_int_equal(counts->at_peak_by_kind[HEAP_MAPS], 100);
    assert_int_equal(counts->peak_model_bytes, 120);
    assert_int_equal(counts->allocations, 3);
    assert_int_equal(counts->live_bytes, 0);
}

static void equal_names_share_an_id(void **state)
{
    (void)state;
    struct names names = names_new(HEAP_ANALYSIS);
    uint32_t a = names_add(&names, "a"), b = names_add(&names, "b");
    assert_int_equal(names_add(&names, "a"), a);
    assert_string_equal(names_text(&names, b), "b");
    names_free(&names);
}

static void names_are_escaped(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"plain \xc3\xa9\xf0\x9f\x99\x82", "plain \xc3\xa9\xf0\x9f\x99\x82"},
        {"a\tb;\033[0m\x7f", "a\\x09b\\x3b\\x1b[0m\\x7f"},
        {"\xff\xc3", "\\xff\\xc3"},
        {"\xc0\xaf\xed\xa0\x80", "\\xc0\\xaf\\xed\\xa0\\x80"}, /* overlong, and a surrogate */
        {"\xc2\x9b\xe2\x80\xa8", "\\xc2\\x9b\\xe2\\x80\\xa8"}, /* a C1 escape, and a line break */
    };
    for (size_t i = 0; i < LENGTH(cases); i++) {
        char written[64] = "";
        FILE *file = fmemopen(written, sizeof written, "w");
        text_write_name(file, cases[i][0], ";");
        fclose(file);
        assert_string_equal(written, cases[i][1]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(table_agrees_with_an_array), cmocka_unit_test(sorts_agree_with_qsort),
        cmocka_unit_test(the_peak_is_split_by_kind),  cmocka_unit_test(equal_names_share_an_id),
        cmocka_unit_test(names_are_escaped),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
