/* The footprint's own containers, each against a naive model. */
#include "unit.h"

#include "base/random.h"
#include "footprint/ram_mappings.h"
#include "footprint/record.h"

#include <unistd.h>

enum {
    SEEDS = 100,
    STEPS = 60,
    PAGES = 300,
    SLOTS = 48 /* pages of address space */
};

static void a_set_of_pages_agrees_with_an_array(void **state)
{
    (void)state;
    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        struct random dice = {seed};
        struct page_set set = page_set_new();
        bool has[PAGES] = {0};
        for (int step = 0; step < 10 * STEPS; step++) {
            uint64_t first = random_below(&dice, PAGES), roll = random_below(&dice, 40);
            uint64_t end = roll ? first + random_below(&dice, 80) : UINT64_MAX, count = 0;
            if (roll < 4) {
                page_set_remove(&set, first, end);
                memset(has + first, 0, MIN(end, PAGES) - first);
            } else {
                page_set_add(&set, first);
                has[first] = true;
            }
            for (size_t i = 0; i < PAGES; i++)
                count += has[i];
            assert_int_equal(set.count, count);
        }
        page_set_free(&set);
        assert_true(!set.count && !set.words.count);
    }
}

static void each_point_of_a_timeline_is_the_highest_reading_of_its_span(void **state)
{
    (void)state;
    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        struct random dice = {seed};
        struct footprint_timeline timeline = {0};
        struct footprint by_ms[1000];
        uint64_t end = TIMELINE_POINTS + random_below(&dice, LENGTH(by_ms) - TIMELINE_POINTS);
        for (uint64_t ms = 0; ms < end; ms++) {
            /* No two totals are equal, so that each span has one highest. */
            by_ms[ms] = (struct footprint){
                {[PART_PRIVATE] = LENGTH(by_ms) * random_below(&dice, 100), [PART_LOCKED] = ms}};
            footprint_timeline_add(&timeline, ms, &by_ms[ms]);
        }
        struct timeline locked = footprint_timeline_of(&timeline, PART_LOCKED);
        assert_int_equal(locked.count, ((end - 1) >> locked.shift) + 1);
        assert_in_range(locked.count, TIMELINE_POINTS / 2, TIMELINE_POINTS);
        for (uint64_t point = 0; point < locked.count; point++) {
            struct footprint highest = {0};
            for (uint64_t ms = point << locked.shift; ms < end && ms >> locked.shift == point; ms++)
                if (footprint_total(&by_ms[ms]) > footprint_total(&highest))
                    highest = by_ms[ms];
            assert_int_equal(locked.values[point], highest.parts[PART_LOCKED]);
        }
    }
}

static void a_gap_in_a_timeline_repeats_the_latest_reading(void **state)
{
    (void)state;
    struct footprint_timeline timeline = {0};
    footprint_timeline_add(&timeline, 0, &(struct footprint){{9}});
    footprint_timeline_add(&timeline, 0, &(struct footprint){{5}});
    footprint_timeline_add(&timeline, 2, &(struct footprint){{3}});
    struct timeline points = footprint_timeline_of(&timeline, 0);
    assert_true(points.values[0] == 9 && points.values[1] == 5 && points.values[2] == 3);
    footprint_timeline_add(&timeline, TIMELINE_POINTS, &(struct footprint){{1}});
    points = footprint_timeline_of(&timeline, 0);
    assert_true(points.values[0] == 9 && points.values[1] == 3 && points.values[2] == 3);
}

static void a_last_point_without_a_neighbour_outlasts_a_merge(void **state)
{
    (void)state;
    struct footprint_timeline timeline = {0};
    footprint_timeline_add(&timeline, 0, &(struct footprint){{9}});
    footprint_timeline_add(&timeline, 0, &(struct footprint){{5}});
    footprint_timeline_add(&timeline, TIMELINE_POINTS, &(struct footprint){{1}});
    assert_int_equal(footprint_timeline_of(&timeline, 0).values[0], 9);
}

static void of_equal_readings_the_first_is_kept(void **state)
{
    (void)state;
    struct footprint_record record = {0};
    const struct reading first = {{{[PART_PRIVATE] = 5}}, {9, 4}},
                         second = {{{[PART_SWAP] = 5}}, {9, 1}};
    assert_true(footprint_record_add(&record, &first, 2, false));
    assert_false(footprint_record_add(&record, &second, 2, false));
    assert_memory_equal(&record.peak, &first, sizeof first);
    assert_int_equal(record.timeline.count, (2000 >> record.timeline.shift) + 1);
    assert_int_equal(record.timeline.points[record.timeline.count - 1].parts[PART_PRIVATE], 5);
    assert_true(record.growth.points->seconds == 2 && record.growth.points->bytes == 5);
}

static void each_part_has_the_name_that_results_give_it(void **state)
{
    (void)state;
    const char *const names[FOOTPRINT_PARTS] = {[PART_INHERITED] = "inherited",
                                                [PART_KERNEL] = "kernel",
                                                [PART_LOCKED] = "locked",
                                                [PART_PAGE_TABLES] = "page_tables",
                                                [PART_PRIVATE] = "private",
                                                [PART_SHMEM] = "shmem",
                                                [PART_SWAP] = "swap"};
    for (size_t part = 0; part < FOOTPRINT_PARTS; part++)
        assert_string_equal(footprint_part_names[part], names[part]);
}

static void the_footprint_and_pss_peak_apart(void **state)
{
    (void)state;
    struct footprint_record record = {0};
    const struct reading first = {{{[PART_PRIVATE] = 5}}, {9, 4}},
                         second = {{{[PART_SHMEM] = 7}}, {6, 1}};
    assert_true(footprint_record_add(&record, &first, 0, false));
    assert_true(footprint_record_add(&record, &second, 0.01, false));
    assert_false(footprint_record_add(&record, &second, 0.02, true));
    assert_memory_equal(&record.peak.footprint, &second.footprint, sizeof second.footprint);
    assert_memory_equal(&record.peak.proportional, &first.proportional, sizeof first.proportional);
    assert_int_equal(record.timeline.count, 21);
    assert_int_equal(record.growth.count, 2);

    struct reading sum = first;
    reading_add(&sum, &second);
    assert_int_equal(footprint_total(&sum.footprint), 12);
    assert_true(sum.proportional.bytes == 15 && sum.proportional.anonymous_bytes == 5);
}

/* Which page of which file lies at each page of an address space. File 0 is none. */
struct naive_space {
    struct slot {
        uint64_t file, page;
    } slots[2 * SLOTS];
    bool is_seen[STEPS + 1][2 * SLOTS * STEPS];
    struct file_key keys[STEPS + 1];
};

static void check_mappings(const struct naive_space *naive, const struct ram_files *files,
                           const struct ram_mappings *mappings)
{
    uint64_t page = (uint64_t)getpagesize(), mapped = 0, seen = 0;
    bool lives[STEPS + 1] = {0};
    for (uint64_t i = 0; i < LENGTH(naive->slots); i++) {
        const struct slot *slot = &naive->slots[i];
        const struct ram_mapping *found = ram_mappings_find(mappings, i * page, page);
        assert_int_equal(found ? found->key.inode : 0, naive->keys[slot->file].inode);
        assert_true(!found || found->offset + i * page - found->start == slot->page * page);
        mapped += slot->file != 0;
        for (size_t j = 0; !lives[slot->file] && j < LENGTH(*naive->is_seen); j++)
            seen += naive->is_seen[slot->file][j];
        lives[slot->file] = true;
    }
    assert_int_equal(mappings->mapped_bytes, mapped * page);
    assert_int_equal(files->bytes, seen * page);
}

static void change_mappings(struct naive_space *naive, struct ram_files *files,
                            struct ram_mappings *mappings, struct random *dice, uint64_t new_file)
{
    uint64_t page = (uint64_t)getpagesize(), at = random_below(dice, SLOTS);
    uint64_t count = 1 + random_below(dice, 12), to = random_below(dice, SLOTS);
    uint64_t length = count * page - random_below(dice, page); /* the kernel rounds it up */
    struct slot *slots = naive->slots + at, first = *slots;
    switch (random_below(dice, 5)) {
    case 0:
        naive->keys[new_file] = ram_files_invent_key(files);
        ram_mappings_add(files, mappings,
                         (struct ram_mapping){naive->keys[new_file], at * page, at * page + length,
                                              .offset = to * page});
        for (uint64_t i = 0; i < count; i++)
            slots[i] = (struct slot){new_file, to + i};
        break;
    case 1:
        ram_mappings_cut(files, mappings, at * page, length);
        memset(slots, 0, count * sizeof *slots);
        break;
    case 2:
        ram_mappings_move(files, mappings, &(struct new_mapping){length, 0, at * page, page},
                          to * page);
        *slots = (struct slot){0};
        for (uint64_t i = 0; i < count; i++)
            naive->slots[to + i] = (struct slot){first.file, first.page + i};
        break;
    case 3:
        ram_mappings_punch(files, mappings, at * page, length);
        for (uint64_t i = 0; i < count; i++)
            naive->is_seen[slots[i].file][slots[i].page] = false;
        break;
    default:
        for (uint64_t i = 0; i < count && slots[i].file; i++) {
            ram_files_see_page(files, naive->keys[slots[i].file], slots[i].page);
            naive->is_seen[slots[i].file][slots[i].page] = true;
        }
    }
}

static void mappings_agree_with_an_array_and_keep_their_files(void **state)
{
    (void)state;
    static struct naive_space naive;
    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        struct random dice = {seed};
        struct ram_files files = ram_files_new();
        struct ram_mappings mappings = {0};
        memset(&naive, 0, sizeof naive);
        for (uint64_t step = 1; step <= STEPS; step++) {
            change_mappings(&naive, &files, &mappings, &dice, step);
            check_mappings(&naive, &files, &mappings);
        }
        struct ram_mappings child = ram_mappings_inherit(&files, &mappings);
        ram_mappings_drop(&files, &mappings);
        check_mappings(&naive, &files, &child);
        ram_mappings_drop(&files, &child);
        assert_true(!files.bytes && !files.files.count);
        ram_files_free(&files);
    }
}

static void a_segment_extends_over_its_own_pieces_only(void **state)
{
    (void)state;
    uint64_t page = (uint64_t)getpagesize();
    struct ram_files files = ram_files_new();
    struct ram_mappings mappings = {0};
    struct file_key one = ram_files_invent_key(&files), other = ram_files_invent_key(&files);
    const struct ram_mapping pieces[] = {{one, 0, page},
                                         {one, page, 3 * page, page},
                                         {one, 3 * page, 4 * page},
                                         {other, 4 * page, 5 * page, page},
                                         {other, 5 * page, 6 * page, page},
                                         {{1, other.inode}, 6 * page, 7 * page, 2 * page}};
    for (size_t i = 0; i < LENGTH(pieces); i++)
        ram_mappings_add(&files, &mappings, pieces[i]);
    assert_int_equal(ram_mappings_extent(&mappings, 0), 3 * page);
    for (uint64_t first = 3; first < 7; first++)
        assert_int_equal(ram_mappings_extent(&mappings, first * page), page);
    assert_null(ram_mappings_find(&mappings, 2 * page, 0));
    assert_int_equal(ram_mappings_extent(&mappings, 7 * page), 0);
    ram_mappings_drop(&files, &mappings);
    assert_int_equal(mappings.mapped_bytes, 0);
    ram_files_free(&files);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_set_of_pages_agrees_with_an_array),
        cmocka_unit_test(each_point_of_a_timeline_is_the_highest_reading_of_its_span),
        cmocka_unit_test(a_gap_in_a_timeline_repeats_the_latest_reading),
        cmocka_unit_test(a_last_point_without_a_neighbour_outlasts_a_merge),
        cmocka_unit_test(of_equal_readings_the_first_is_kept),
        cmocka_unit_test(each_part_has_the_name_that_results_give_it),
        cmocka_unit_test(the_footprint_and_pss_peak_apart),
        cmocka_unit_test(mappings_agree_with_an_array_and_keep_their_files),
        cmocka_unit_test(a_segment_extends_over_its_own_pieces_only),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
