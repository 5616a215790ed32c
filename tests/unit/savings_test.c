/* The analyses behind --savings, on a heap that lies in this process. */
#include "savings/block_tally.h"
#include "savings/duplicates.h"
#include "savings/estimates.h"
#include "savings/same_pages.h"
#include "unit.h"

enum {
    PAGE = 4096,
    ARENA_BYTES = 1024 * PAGE
};

static _Alignas(PAGE) uint64_t arena[ARENA_BYTES / WORD_BYTES];

struct scene {
    struct survey survey;
    struct contents contents;
    struct block_index index;
    struct later_writes writes;
    uint64_t used_bytes, read_bytes;
};

static const struct heap_layout *layout(void)
{
    return heap_layout_of(&glibc_allocator);
}

static struct range arena_range(uint64_t start, uint64_t end)
{
    return (struct range){(uintptr_t)arena + start, (uintptr_t)arena + end};
}

static void read_arena(void *scene, uint64_t address, void *to, size_t size)
{
    ((struct scene *)scene)->read_bytes += size;
    memcpy(to, (char *)arena + (address - (uintptr_t)arena), size);
}

static int set_up(void **state)
{
    struct scene *scene = *state = heap_new(HEAP_ANALYSIS, struct scene);
    memset(arena, 0, sizeof arena);
    scene->survey = survey_new();
    scene->contents.read = read_arena;
    scene->contents.context = scene;
    scene->index = block_index_new(&scene->survey, &scene->contents);
    scene->used_bytes = 2 * (uint64_t)WORD_BYTES;
    range_set_add(&scene->contents.present, arena_range(0, ARENA_BYTES));
    return 0;
}

static int tear_down(void **state)
{
    struct scene *scene = *state;
    later_writes_free(&scene->writes);
    block_index_free(&scene->index);
    range_set_free(&scene->contents.present);
    survey_free(&scene->survey);
    heap_free(HEAP_ANALYSIS, scene, sizeof *scene);
    return 0;
}

/* As glibc would place it. */
static uint64_t *allocate(struct scene *scene, uint64_t site, uint64_t size)
{
    uint64_t *block = arena + scene->used_bytes / WORD_BYTES, cost = layout()->cost_of(size);
    block_index_add(&scene->index, &(struct live_block){(uintptr_t)block, size, cost - WORD_BYTES},
                    owners_add(&scene->survey.owners, NULL, &site, 1));
    scene->used_bytes += cost;
    return block;
}

struct verdict {
    uint64_t repeats, indirect_repeats, constant_bytes;
    double bytes[SAVING_KINDS];
};

static void survey(struct scene *scene)
{
    duplicates_mark(&scene->index);
    block_tally(&scene->index, layout(), &scene->contents.present, &scene->writes);
}

static bool is_of_site(const struct scene *scene, const struct group *group, uint64_t site)
{
    return scene->survey.owners.list.items[group->owner]->frames[0] == site;
}

static struct verdict judge(const struct scene *scene, uint64_t site)
{
    const struct group *groups = scene->survey.groups.items,
                       *end = groups + scene->survey.groups.count;
    struct block_class class = {0};
    for (const struct group *group = groups; group < end; group++)
        if (is_of_site(scene, group, site))
            block_class_add(&class, group, survey_shape_of(&scene->survey, group));
    block_class_decide(&class);
    struct verdict verdict = {class.repeats, class.indirect_repeats, class.constant_bytes};
    for (const struct group *group = groups; group < end; group++) {
        double bytes[SAVING_KINDS] = {0};
        if (is_of_site(scene, group, site))
            block_class_estimate(&class, group, layout(), bytes);
        for (size_t kind = 0; kind < SAVING_KINDS; kind++)
            verdict.bytes[kind] += bytes[kind];
    }
    block_class_free(&class);
    return verdict;
}

static void copies_repeat_but_wiped_blocks_and_other_sizes_do_not(void **state)
{
    for (uint64_t i = 0; i < 100; i++) {
        allocate(*state, 1, 56)[3] = 1 + i % 7;
        allocate(*state, 2, 56);
        allocate(*state, 3, 100 + i)[3] = 1;
        memset(allocate(*state, 4, 60), 0xaa, 60);
    }
    survey(*state);
    assert_int_equal(judge(*state, 1).bytes[SAVING_DUPLICATES], 93 * 64);
    assert_int_equal(judge(*state, 2).repeats, 0);
    assert_int_equal(judge(*state, 2).bytes[SAVING_NEVER_WRITTEN], 0);
    assert_int_equal(judge(*state, 2).constant_bytes, 0);
    assert_int_equal(judge(*state, 4).repeats, 0);
    assert_int_equal(judge(*state, 4).constant_bytes, 0);
    assert_int_equal(judge(*state, 3).repeats, 0);
}

static void blocks_that_point_to_equal_blocks_or_into_themselves_repeat(void **state)
{
    for (uint64_t i = 0; i < 100; i++) {
        uint64_t *leaf = allocate(*state, 1, 24), *root = allocate(*state, 3, 24),
                 *middle = allocate(*state, 2, 24);
        leaf[0] = 1 + i % 10;
        middle[0] = (uintptr_t)&leaf[1];
        middle[1] = (uintptr_t)&middle[2];
        root[2] = (uintptr_t)middle;
    }
    survey(*state);
    for (uint64_t site = 1; site <= 3; site++) {
        assert_int_equal(judge(*state, site).repeats, 90);
        assert_int_equal(judge(*state, site).indirect_repeats, site == 1 ? 0 : 90);
    }
}

static void only_a_true_reference_count_is_ignored(void **state)
{
    for (uint64_t i = 0; i < 100; i++) {
        uint64_t *counted = allocate(*state, 1, 24), *numbered = allocate(*state, 2, 24),
                 *users = allocate(*state, 3, 80);
        counted[0] = numbered[0] = (1 + i % 4) << 32 | 77;
        counted[1] = numbered[2] = 1 + i / 4;
        for (uint64_t user = 0; user <= i % 4; user++)
            users[user] = (uintptr_t)counted;
        users[8] = users[9] = (uintptr_t)numbered;
    }
    survey(*state);
    assert_int_equal(judge(*state, 1).repeats, 75);
    assert_int_equal(judge(*state, 2).repeats, 0);
}

static void a_constant_field_is_a_whole_word_in_every_block(void **state)
{
    for (uint64_t i = 0; i < 100; i++) {
        uint64_t *row = allocate(*state, 1, 88);
        row[0] = row[10] = i + 1;
        row[1] = 42;
        row[2] = i == 50;
        allocate(*state, 2 + i / 50, 24)[2] = i + 1;
    }
    survey(*state);
    struct verdict rows = judge(*state, 1);
    assert_int_equal(rows.constant_bytes, 64);
    assert_int_equal(rows.bytes[SAVING_CONSTANT_FIELDS], 100 * (96 - 32));
    assert_int_equal(rows.bytes[SAVING_OVERHEAD], 100 * (32 - 24));
    assert_int_equal(judge(*state, 2).constant_bytes, 0);
}

static void pages_that_are_not_there_are_neither_read_nor_saved(void **state)
{
    struct scene *scene = *state;
    allocate(scene, 1, ARENA_BYTES - PAGE)[0] = 1;
    range_set_free(&scene->contents.present);
    range_set_add(&scene->contents.present, arena_range(0, PAGE));
    range_set_add(&scene->contents.present, arena_range(ARENA_BYTES - PAGE, ARENA_BYTES));
    survey(scene);
    assert_int_equal(judge(scene, 1).bytes[SAVING_NEVER_WRITTEN], PAGE + 16 - 32);
    assert_true(scene->read_bytes < 20UL * PAGE);
}

/* One copy of each word that varies has to stay, and the rest of the memory may be claimed once. */
static void no_byte_is_claimed_twice(void **state)
{
    for (uint64_t seed = 0; seed < 200; seed++) {
        struct random random = {seed};
        uint64_t words = 1 + random_below(&random, 40), kinds = 200 + random_below(&random, 800);
        uint64_t varying = random_next(&random) | 1, spread = 1 + random_below(&random, words);
        uint64_t needed = 0;
        for (uint64_t i = 0; i < 1000; i++) {
            uint64_t *block = allocate(*state, 1, words * WORD_BYTES), kind = i % kinds;
            for (uint64_t at = 0; at < words - kind % spread; at++) {
                block[at] = varying >> at & 1 ? kind + 1 : 5;
                needed += i < kinds && varying >> at & 1 ? WORD_BYTES : 0;
            }
        }
        survey(*state);
        struct verdict verdict = judge(*state, 1);
        double claimed = 0;
        for (size_t kind = 0; kind < SAVING_KINDS; kind++)
            claimed += verdict.bytes[kind];
        assert_int_equal(verdict.repeats, 1000 - kinds);
        assert_true((uint64_t)claimed + needed <= 1000 * layout()->cost_of(words * WORD_BYTES));
        tear_down(state);
        set_up(state);
    }
}

static void a_page_stands_in_for_one_of_each_later_process(void **state)
{
    static const struct {
        uint64_t process, word, sharers;
    } pages[] = {{1, 7, 0}, {1, 7, 0}, {1, 0, 0}, {2, 7, 2}, {2, 7, 2},
                 {2, 7, 0}, {2, 0, 0}, {2, 8, 0}, {3, 7, 3}, {3, 8, 2}};
    struct scene *scene = *state;
    struct same_pages same = same_pages_new();
    for (size_t i = 0; i < LENGTH(pages); i++)
        arena[i * PAGE / WORD_BYTES + 9] = pages[i].word;
    for (size_t i = 0; i < LENGTH(pages); i++) {
        if (same.process < pages[i].process)
            same_pages_next_process(&same, true);
        assert_int_equal(
            same_pages_add(&same, &scene->contents, arena_range(i * PAGE, (i + 1) * PAGE))
                .processes,
            pages[i].sharers);
    }
    same_pages_free(&same);
}

static void a_size_just_past_a_class_is_told_what_would_fit(void **state)
{
    (void)state;
    const struct heap_layout *jemalloc = heap_layout_of(&jemalloc_allocator);
    struct block_class past = {.least_size = 1030, 1030}, within = {.least_size = 1270, 1270};
    assert_int_equal(block_class_fitting_size(&past, jemalloc), 1024);
    assert_int_equal(block_class_fitting_size(&within, jemalloc), 0);
}

#define IN_SCENE(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        IN_SCENE(copies_repeat_but_wiped_blocks_and_other_sizes_do_not),
        IN_SCENE(blocks_that_point_to_equal_blocks_or_into_themselves_repeat),
        IN_SCENE(only_a_true_reference_count_is_ignored),
        IN_SCENE(a_constant_field_is_a_whole_word_in_every_block),
        IN_SCENE(pages_that_are_not_there_are_neither_read_nor_saved),
        IN_SCENE(no_byte_is_claimed_twice),
        IN_SCENE(a_page_stands_in_for_one_of_each_later_process),
        cmocka_unit_test(a_size_just_past_a_class_is_told_what_would_fit),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
