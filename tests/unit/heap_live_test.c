/* The probe's own code notes imagined blocks in this process, and they are read as from outside. */
#include "unit.h"

#include "allocators/interpose/shadow.h"
#include "base/random.h"
#include "heap/live_heap.h"
#include "profile/raw_profile.h"

#include <fcntl.h>
#include <unistd.h>

/* Each level of each table has a border a little above it. */
#define BASE (((uint64_t)5 << 40) - MIB)

enum {
    GENERATION = 3,
    BLOCKS = 1500
};

static struct stack *stack_pages[2];
static struct probe_tables tables;
static struct live_heap heap;
static struct live_block noted[BLOCKS];
static struct live_blocks found;

static int set_up(void **state)
{
    (void)state;
    memset(&shadow_tables, 0, sizeof shadow_tables);
    tables = (struct probe_tables){&shadow_tables, stack_pages, .generation = GENERATION};
    heap = (struct live_heap){-1, {-1}};
    return 0;
}

static int tear_down(void **state)
{
    (void)state;
    live_heap_close(&heap);
    array_free(HEAP_ANALYSIS, &found.list);
    return 0;
}

static bool open_as(bool is_counted, bool has_joined)
{
    live_heap_close(&heap);
    return live_heap_open(&heap, getpid(),
                          (struct probed_process){(uintptr_t)&tables, is_counted, has_joined});
}

static const void *pointer(uint64_t address)
{
    return (const void *)(uintptr_t)address; /* NOLINT(*-int-to-ptr) */
}

static void put(struct live_block block)
{
    const void *at = pointer(block.address);
    uint32_t slack = (uint32_t)(block.usable_size - block.size);
    bool is_large = block.size >= LARGE_BLOCK_BYTES;
    union origin origin = {.stack = block.stack % (1 << STACK_ID_BITS),
                           .is_object = block.is_object,
                           .small_slack = (is_large ? 0 : slack) % (SMALL_SLACK_MAX + 1)};
    assert_int_equal(
        shadow_put(at, (struct block_note){block.size, GENERATION - block.is_inherited}), NOTED);
    *shadow_word(at, block.size, SHADOW_ORIGIN) = origin.bits;
    if (is_large)
        *shadow_word(at, block.size, SHADOW_SLACK) = slack;
}

/* Each block's stack is its position. */
static void put_random_blocks(struct random *random, uint64_t least_size)
{
    uint64_t at = BASE;
    for (uint32_t i = 0; i < BLOCKS; i++) {
        const uint64_t sizes[] = {32, 32, 4096, 8192};
        uint64_t size = least_size + random_below(random, sizes[random_below(random, 4)]),
                 slack = random_below(random, 2) ? 0 : random_below(random, SMALL_SLACK_MAX + 1);
        noted[i] = (struct live_block){
            at, size, size + slack, i, random_below(random, 2), random_below(random, 2)};
        put(noted[i]);
        at = round_up(at + size + slack, BLOCK_ALIGNMENT);
    }
}

static void assert_is_noted(const struct live_block *block)
{
    assert_in_range(block->stack, 0, BLOCKS - 1);
    const struct live_block *wanted = &noted[block->stack];
    assert_int_equal(block->address, wanted->address);
    assert_true(block->size == wanted->size && block->usable_size == wanted->usable_size);
    assert_true(block->is_inherited == wanted->is_inherited &&
                block->is_object == wanted->is_object);
}

static void assert_finds_what_reaches_into(struct range range)
{
    size_t count = 0;
    live_heap_find(&heap, range, &found);
    for (const struct live_block *block = noted; block < noted + BLOCKS; block++) {
        if (block->address >= range.end || live_block_range(block).end <= range.start)
            continue;
        assert_true(count < found.list.count);
        assert_int_equal(found.list.items[count].stack, block->stack);
        assert_is_noted(&found.list.items[count++]);
    }
    assert_int_equal(found.list.count, count);
}

static void assert_finds_any_range(uint64_t least_size)
{
    struct random random = {1};
    put_random_blocks(&random, least_size);
    assert_true(open_as(true, true));
    assert_finds_what_reaches_into((struct range){BASE - MIB, BASE + 9 * MIB});
    for (size_t first = 0; first < BLOCKS; first++) {
        size_t last = first + random_below(&random, MIN(BLOCKS - first, 8));
        uint64_t start = live_block_range(&noted[first]).end - random_below(&random, 2),
                 end = noted[last].address + random_below(&random, 2);
        assert_finds_what_reaches_into((struct range){start, MAX(end, start + 1)});
    }
}

static void a_range_has_just_the_blocks_that_reach_into_it(void **state)
{
    (void)state;
    assert_finds_any_range(1);
}

static void blocks_are_found_when_two_grains_share_an_origin(void **state)
{
    (void)state;
    shadow_tables.origin_shift = 1;
    assert_finds_any_range(32);
}

static void count_visit(const struct live_block *block, void *visits)
{
    assert_is_noted(block);
    ((int *)visits)[block->stack]++;
}

static void every_block_is_visited_once(void **state)
{
    (void)state;
    int visits[BLOCKS] = {0};
    put_random_blocks(&(struct random){2}, 1);
    assert_true(open_as(true, true));
    live_heap_visit(&heap, count_visit, visits);
    for (size_t i = 0; i < BLOCKS; i++)
        assert_int_equal(visits[i], 1);
}

static size_t count_near_base(void)
{
    live_heap_find(&heap, (struct range){BASE, BASE + MIB}, &found);
    return found.list.count;
}

static void a_child_that_has_not_joined_has_inherited_everything(void **state)
{
    (void)state;
    put((struct live_block){BASE, 8, 8});
    assert_true(open_as(true, false));
    assert_true(count_near_base() == 1 && found.list.items->is_inherited);
}

static void blocks_are_read_only_from_a_probe_that_counts_and_keeps_stacks(void **state)
{
    (void)state;
    shadow_put(pointer(BASE), (struct block_note){8, GENERATION}); /* with no room for its origin */
    assert_true(open_as(true, true) && !count_near_base());
    put((struct live_block){BASE + 64, 8, 8});
    assert_true(open_as(false, true) && !count_near_base());
    tables.stack_pages = NULL;
    assert_false(open_as(true, true));
    const int memory = heap.memory, pagemap = heap.pagemap.fd;
    live_heap_close(&heap);
    assert_true(fcntl(memory, F_GETFD) < 0 && fcntl(pagemap, F_GETFD) < 0);
    assert_false(live_heap_open(&heap, getpid(), (struct probed_process){0}));
}

static bool has_used(uint64_t address)
{
    return live_heap_has_used(&heap, (struct range){address, address + LARGE_BLOCK_BYTES});
}

static void put_and_free(uint64_t address, uint64_t size)
{
    put((struct live_block){address, size, size});
    shadow_forget(pointer(address), shadow_take(pointer(address)));
}

static void pages_stay_used_after_a_large_block_is_freed(void **state)
{
    (void)state;
    const uint64_t grain = LARGE_BLOCK_BYTES;
    put_and_free(BASE, 20 * grain), put_and_free(BASE + grain, grain);
    put_and_free(BASE + 40 * grain, 4 * grain), put_and_free(BASE + 42 * grain, 10 * grain);
    assert_true(open_as(true, true) && !count_near_base());
    for (uint64_t i = 0; i < 60; i++) /* a block's header and slack may take two more */
        assert_int_equal(has_used(BASE + i * grain), i < 22 || (i >= 40 && i < 54));
    assert_false(has_used(BASE - grain));
}

static void a_small_block_marks_the_pages_that_share_its_page_of_cells(void **state)
{
    (void)state;
    const uint64_t span = (uint64_t)getpagesize() / sizeof(small_cell) << SMALL_GRAIN_BITS;
    for (uint64_t odd = 0; odd < 2; odd++) {
        uint64_t start = BASE + (odd + 1) * 16 * MIB;
        put_and_free(start + odd * BLOCK_ALIGNMENT, 8);
        assert_true(open_as(true, true));
        assert_true(has_used(start) && has_used(start + span)); /* one may reach into the next */
        assert_false(has_used(start - LARGE_BLOCK_BYTES) ||
                     has_used(start + span + LARGE_BLOCK_BYTES));
        assert_false(has_used(start - 8 * MIB) || has_used(start + 8 * MIB));
    }
}

static void an_address_is_in_the_mapping_that_holds_it(void **state)
{
    (void)state;
    static struct own_mapping mappings[] = {{{500, 600}, 2}, {{100, 200}, 1}, {{300, 400}, 3}};
    const uint32_t known[][2] = {{99, 0}, {100, 1}, {199, 1}, {200, 0}, {300, 0}, {599, 2}};
    mappings[2].stack++; /* so its page is there */
    tables.mappings = mappings, tables.mapping_count = 2;
    assert_true(open_as(false, true));
    for (size_t i = 0; i < LENGTH(known); i++) {
        const struct own_mapping *mapping = live_heap_mapping_at(&heap, known[i][0]);
        assert_int_equal(mapping ? mapping->stack : 0, known[i][1]);
    }
}

static void a_stack_is_read_by_its_id_and_cut_at_the_limit(void **state)
{
    (void)state;
    static const uint64_t frames[JOURNAL_DEPTH + 1] = {11, 12, [JOURNAL_DEPTH - 1] = 13};
    static struct stack first[] = {{90}, {91}, {92, frames, 2}},
                        second[] = {{93}, {94, frames, JOURNAL_DEPTH + 1}};
    struct live_stack stack;
    stack_pages[0] = first, stack_pages[1] = second;
    assert_true(open_as(true, true));
    live_heap_stack(&heap, STACK_OF_FRAMES, &stack);
    assert_true(stack.hash == 92 && !stack.root && stack.depth == 2 && stack.frames[1] == 12);
    live_heap_stack(&heap, PAGE_STACKS + 1, &stack);
    assert_true(stack.hash == 94 && stack.depth == JOURNAL_DEPTH);
    assert_memory_equal(stack.frames, frames, sizeof stack.frames);
    assert_string_equal(stack.root, TOO_DEEP);
    live_heap_stack(&heap, STACK_TOO_MANY, &stack);
    assert_true(stack.hash == STACK_TOO_MANY && !stack.depth);
    assert_string_equal(stack.root, "(past the limit on stacks)");
}

static void absent_pages_read_as_zeros_and_stay_away(void **state)
{
    (void)state;
    const size_t page = (size_t)getpagesize(), size = 6 * page;
    char *pages = shadow_map(size), *copy = shadow_map(size);
    unsigned char is_resident[6];
    memset(pages, 1, 2 * page), memset(pages + 4 * page, 2, 2 * page), memset(copy, 9, size);
    assert_true(open_as(true, true));
    live_heap_read(&heap, (uintptr_t)pages + 100, copy, size - 200);
    assert_int_equal(mincore(pages, size, is_resident), 0);
    assert_int_equal((is_resident[2] | is_resident[3]) & 1, 0);
    assert_memory_equal(copy, pages + 100, size - 200);
    assert_int_equal(copy[size - 200], 9);
}

int main(void)
{
#define ON_NEW_TABLES(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)
    const struct CMUnitTest tests[] = {
        ON_NEW_TABLES(a_range_has_just_the_blocks_that_reach_into_it),
        ON_NEW_TABLES(blocks_are_found_when_two_grains_share_an_origin),
        ON_NEW_TABLES(every_block_is_visited_once),
        ON_NEW_TABLES(a_child_that_has_not_joined_has_inherited_everything),
        ON_NEW_TABLES(blocks_are_read_only_from_a_probe_that_counts_and_keeps_stacks),
        ON_NEW_TABLES(pages_stay_used_after_a_large_block_is_freed),
        ON_NEW_TABLES(a_small_block_marks_the_pages_that_share_its_page_of_cells),
        ON_NEW_TABLES(an_address_is_in_the_mapping_that_holds_it),
        ON_NEW_TABLES(a_stack_is_read_by_its_id_and_cut_at_the_limit),
        ON_NEW_TABLES(absent_pages_read_as_zeros_and_stay_away),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
