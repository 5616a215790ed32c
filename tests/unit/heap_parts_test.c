/* What the accounts make of a process's files in /proc: the parts of its RSS, and its obstacles. */
#include "unit.h"

#include "heap/probe_share.h"
#include "imagined_ledger.h"
#include "written_proc.h"

#include <elf.h>

struct mapping {
    const char *permissions, *name, *flags;
    uint64_t resident_kib, anonymous_kib;
    uint64_t gap, length; /* a length of 0 is one page */
};

static void write_smaps(const struct mapping *mappings, size_t count)
{
    struct path text = {""};
    uint64_t end = GIB;
    for (const struct mapping *at = mappings; at < mappings + count; at++) {
        uint64_t start = end + at->gap;
        end = start + (at->length ? at->length : 4 * KIB);
        text_append(text.text, sizeof text.text,
                    "%lx-%lx %s 0 00:00 0 %s\nRss: %lu kB\nAnonymous: %lu kB\nVmFlags: rd %s \n",
                    start, end, at->permissions, at->name, at->resident_kib, at->anonymous_kib,
                    at->flags);
    }
    write_proc(PARENT, "smaps", text.text);
}

struct last_visit {
    int count;
    enum region_use use;
    struct path name;
};

static void keep_last(const struct region *region, enum region_use found, const char *name,
                      void *context)
{
    (void)region;
    struct last_visit *last = context;
    last->count++, last->use = found;
    text_format(last->name.text, sizeof last->name.text, "%s", name);
}

static void a_mappings_use_shows_in_its_marks_and_its_neighbour(void **state)
{
    (void)state;
    const struct mapping plain = {"rw-p", "", ""}, apart = {"rw-p", "", "", .gap = 4 * KIB},
                         marked = {"rw-p", "", "rr"}, heap = {"rw-p", "[heap]", "nh"},
                         data = {"rw-p", "/program", ""}, guard = {"---p", "", "", .length = MIB},
                         probe = {"rw-p", "/lib/mapbench/probe.so", ""};
    const struct {
        struct mapping pair[2];
        enum region_use use; /* of the second */
        const char *name;    /* if it is not its own */
    } known[] = {{{plain, {"r--p", "/lib/libc.so.6", "rr"}}, REGION_PATCHED},
                 {{plain, {"r--p", "/lib/libc.so.6", ""}}, REGION_FILE},
                 {{plain, {"r--p", "/lib/libm.so.6", "rr"}}, REGION_FILE},
                 {{plain, probe}, REGION_PROBE},
                 {{plain, {"rw-s", "/memfd:" LEDGER_NAME " (deleted)", ""}}, REGION_PROBE},
                 {{plain, {"rw-p", "", "rr nr dd nh"}}, REGION_PROBE},
                 {{plain, {"rw-p", "", "rr nr"}}, REGION_ANONYMOUS},
                 {{plain, {"rw-p", "", "rr dd"}}, REGION_ANONYMOUS},
                 {{probe, marked}, REGION_PROBE},
                 {{probe, {"rw-p", "", "rr", .gap = 4 * KIB}}, REGION_ANONYMOUS},
                 {{plain, marked}, REGION_ANONYMOUS},
                 {{plain, {"rw-p", "", "nr"}}, REGION_ANONYMOUS},
                 {{guard, {"rw-p", "", "sr nh"}}, REGION_PROGRAM},
                 {{plain, {"rw-p", "[stack]", ""}}, REGION_STACK},
                 {{plain, {"rw-p", "", "nh"}}, REGION_STACK},
                 {{guard, plain}, REGION_STACK},
                 {{guard, apart}, REGION_ANONYMOUS},
                 {{guard, heap}, REGION_ANONYMOUS},
                 {{{"---p", "", "", .length = MIB + 4 * KIB}, plain}, REGION_ANONYMOUS},
                 {{{"---p", "/program", ""}, plain}, REGION_ANONYMOUS},
                 {{{"r--p", "", ""}, plain}, REGION_ANONYMOUS},
                 {{data, plain}, REGION_FILE, "/program"},
                 {{data, {"r--p", "/other", ""}}, REGION_FILE},
                 {{data, apart}, REGION_ANONYMOUS},
                 {{data, heap}, REGION_ANONYMOUS},
                 {{{"rw-s", "/program", ""}, plain}, REGION_ANONYMOUS},
                 {{heap, plain}, REGION_ANONYMOUS}};
    for (size_t i = 0; i < LENGTH(known); i++) {
        struct last_visit last = {0};
        write_smaps(known[i].pair, 2);
        assert_true(region_uses_visit(PARENT, keep_last, &last));
        if (last.count != 2 || last.use != known[i].use)
            fail_msg("pair %zu has use %d", i, last.use);
        assert_string_equal(last.name.text, known[i].name ? known[i].name : known[i].pair[1].name);
    }
}

static void a_mapping_that_is_listed_again_is_visited_once(void **state)
{
    (void)state;
    struct last_visit last = {0};
    write_proc(PARENT, "smaps",
               "1000-2000 rw-p 0 00:00 0\nVmFlags: rd \n1000-3000 rw-p 0 00:00 0\nVmFlags: rd \n");
    region_uses_visit(PARENT, keep_last, &last);
    assert_int_equal(last.count, 1);
}

static void each_page_is_in_one_part_and_the_probes_are_in_none(void **state)
{
    (void)state;
    const struct mapping mappings[] = {{"rw-p", "[heap]", "", 1, 1},
                                       {"rw-p", "[stack]", "", 2, 2},
                                       {"rw-p", "", "sr", 4, 4},
                                       {"rw-p", "/program", "", 8 + 16, 8},
                                       {"r--p", "/lib/libc.so.6", "rr", 32, 20},
                                       {"rw-s", "/dev/shm/file", "", 64},
                                       {"rw-s", "/memfd:" LEDGER_NAME, "", 128},
                                       {"rw-p", "", "rr nr dd", 256, 256}};
    write_smaps(mappings, LENGTH(mappings));
    struct rss_parts parts = rss_parts_read(PARENT, (64 + 128) * KIB),
                     expected = {0, KIB, 12 * KIB, 2 * KIB, 48 * KIB, 64 * KIB};
    assert_memory_equal(&parts, &expected, sizeof parts);
    /* The kernel's count is from another moment. */
    assert_int_equal(rss_parts_read(PARENT, 100 * KIB).shared, 0);
    assert_int_equal(rss_parts_read(PARENT, GIB).shared, 112 * KIB);
    assert_int_equal(rss_parts_sum(&(struct rss_parts){1, 2, 4, 8, 16, 32}), 63);
}

static void the_probes_share_is_its_part_of_its_pages_and_their_tables(void **state)
{
    (void)state;
    const uint64_t page = (uint64_t)getpagesize(), table_reach = page * page / sizeof(uint64_t);
    struct reading share = {0};
    struct region region = {.end = 3 * table_reach,
                            .anonymous_bytes = 10 * page,
                            .resident_bytes = 10 * page,
                            .unshared_dirty_bytes = 2 * page,
                            .proportional_bytes = 6 * page,
                            .swap_bytes = page};
    assert_false(probe_share_add(&share, &region, REGION_PROGRAM));
    assert_true(probe_share_add(&share, &region, REGION_PROBE));
    struct reading expected = {{{[PART_PRIVATE] = 2 * page,
                                 [PART_INHERITED] = 4 * page,
                                 [PART_PAGE_TABLES] = 3 * page,
                                 [PART_SWAP] = page}},
                               {6 * page, 6 * page}};
    assert_memory_equal(&share, &expected, sizeof share);

    /* Of a file, only what was written is in the footprint. */
    region = (struct region){.end = GIB * page,
                             .anonymous_bytes = page,
                             .resident_bytes = 5 * page,
                             .unshared_dirty_bytes = 2 * page,
                             .proportional_bytes = 4 * page};
    share = (struct reading){0};
    assert_true(probe_share_add(&share, &region, REGION_PATCHED));
    expected = (struct reading){{{[PART_PRIVATE] = page, [PART_PAGE_TABLES] = 5 * page}},
                                {4 * page, page}};
    assert_memory_equal(&share, &expected, sizeof share);
}

/* Its allocator has all of that. */
static struct member *holding_kib(uint64_t kib)
{
    struct member *member = tree_find(&tree, PARENT) ? tree_find(&tree, PARENT) : add(PARENT, 0);
    write_smaps(&(struct mapping){"rw-p", "[heap]", "", kib, kib}, 1);
    member->resident_bytes = kib * KIB;
    return member;
}

static uint64_t kept_kib(void)
{
    return rss_parts_sum(&use.parts) / KIB;
}

static void the_heap_is_the_most_lately_live_that_can_be_resident(void **state)
{
    (void)state;
    struct account *account = join(PARENT, 0, 10 * KIB);
    accounts_ending(&accounts, holding_kib(100));
    assert_true(use.parts.heap == 10 * KIB && use.parts.allocator_overhead == 90 * KIB);
    account->recent_peak_bytes = 20 * KIB;
    holding_kib(200);
    accounts_tick(&accounts, &tree);
    assert_int_equal(use.parts.heap, 20 * KIB);
    accounts_ending(&accounts, holding_kib(300)); /* the tick has reset the recent peak */
    assert_true(use.parts.heap == 20 * KIB && kept_kib() == 300);
    account->live_bytes = GIB;
    accounts_ending(&accounts, holding_kib(400));
    assert_true(use.parts.heap == 400 * KIB && !use.parts.allocator_overhead);
}

static void without_a_count_no_memory_is_the_allocators(void **state)
{
    (void)state;
    accounts_ending(&accounts, holding_kib(100));
    assert_true(use.parts.other_anonymous == 100 * KIB && kept_kib() == 100);
    join(PARENT, 0, KIB)->is_proven = false;
    accounts_ending(&accounts, holding_kib(200));
    assert_true(use.parts.other_anonymous == 200 * KIB && kept_kib() == 200);
}

static void a_split_reads_a_live_thread_and_the_count_of_shared_pages(void **state)
{
    (void)state;
    struct member *member = add(OLDER, 0);
    write_smaps(&(struct mapping){"rw-s", "/file", "", 100}, 1);
    member->live_thread = PARENT;
    member->resident_bytes = 100 * KIB, member->resident.shared_bytes = 30 * KIB;
    member->shares_parents_memory = true;
    accounts_ending(&accounts, member);
    assert_int_equal(kept_kib(), 0);
    member->shares_parents_memory = false;
    accounts_ending(&accounts, member);
    assert_true(use.parts.shared == 30 * KIB && use.parts.files == 70 * KIB);
}

static void rss_is_split_again_once_it_has_grown_by_a_margin(void **state)
{
    (void)state;
    accounts_ending(&accounts, holding_kib(1000));
    accounts_releasing(&accounts, &tree, holding_kib(1020));
    holding_kib(1010), accounts_tick(&accounts, &tree);
    assert_int_equal(kept_kib(), 1000);
    holding_kib(1011), accounts_tick(&accounts, &tree);
    assert_int_equal(kept_kib(), 1011);
    accounts_releasing(&accounts, &tree, holding_kib(1032));
    assert_int_equal(kept_kib(), 1032);
    accounts_ending(&accounts, holding_kib(1033));
    assert_int_equal(kept_kib(), 1033);
}

static void far_below_the_expected_peak_a_tick_waits_for_half_the_distance(void **state)
{
    (void)state;
    accounts.expected_rss_bytes = 3000 * KIB;
    accounts_ending(&accounts, holding_kib(1000));
    holding_kib(2000), accounts_tick(&accounts, &tree);
    assert_int_equal(kept_kib(), 1000);
    holding_kib(2001), accounts_tick(&accounts, &tree);
    assert_int_equal(kept_kib(), 2001);
}

static void a_slight_rise_while_the_heap_is_freed_keeps_the_earlier_split(void **state)
{
    (void)state;
    struct account *account = join(PARENT, 0, 2000 * KIB);
    accounts_ending(&accounts, holding_kib(2999));
    accounts_ending(&accounts, holding_kib(3000));
    account->live_bytes = KIB;
    accounts_ending(&accounts, holding_kib(3100));
    assert_true(kept_kib() == 3000 && use.parts.heap == 2000 * KIB);
    accounts_ending(&accounts, holding_kib(3101));
    assert_true(kept_kib() == 3101 && use.parts.heap == KIB);
}

struct start {
    unsigned long page, loader, is_secure;
    const char *variables[2];
    uid_t user_offset;
};

static const char *obstacle_of(struct start start)
{
    static struct member member;
    const unsigned long vector[] = {AT_PAGESZ,    start.page, AT_BASE,
                                    start.loader, AT_SECURE,  start.is_secure};
    struct path environment = path_of("%s%c%s", start.variables[0], '\0', start.variables[1]);
    write_file(proc_path(PARENT, "auxv").text, vector, sizeof vector);
    write_file(proc_path(PARENT, "environ").text, environment.text,
               strlen(start.variables[0]) + strlen(start.variables[1]) + 2);
    write_proc(PARENT, "status", path_of("\nUid:\t%u\n", getuid() + start.user_offset).text);
    member = (struct member){PARENT};
    accounts_began(&member);
    return member.obstacle ? member.obstacle : "";
}

static void each_obstacle_to_preloading_is_named(void **state)
{
    (void)state;
    const char *ledger = LEDGER_VARIABLE "=/path", *preload = "LD_PRELOAD=/lib/probe.so",
               *dropped = "LD_PRELOAD or " LEDGER_VARIABLE " was dropped from its environment";
    fchmod(write_proc(PARENT, "exe", "")->fd, S_ISUID | S_IRWXU); /* to our own user */
    assert_string_equal(obstacle_of((struct start){1, 1, 0, {ledger, preload}}), "");
    assert_string_equal(obstacle_of((struct start){0, 0, 0, {ledger, preload}}), "");
    assert_string_equal(obstacle_of((struct start){1, 1, 1, {ledger, preload}}),
                        "it is setuid or has capabilities");
    assert_string_equal(obstacle_of((struct start){1, 0, 0, {ledger, preload}}),
                        "it is statically linked, or for another word size");
    assert_string_equal(obstacle_of((struct start){1, 1, 0, {"A=1", preload}}), dropped);
    assert_string_equal(obstacle_of((struct start){1, 1, 0, {ledger, "LD_PRELOAD=a.so"}}), dropped);
    assert_string_equal(obstacle_of((struct start){1, 1, 0, {ledger, preload}, 1}),
                        "it was started as another user");
}

static void another_users_setuid_program_is_an_obstacle(void **state)
{
    (void)state;
    const struct start start = {1, 1, 0, {LEDGER_VARIABLE "=/path", "LD_PRELOAD=/lib/probe.so"}};
    int program = write_proc(PARENT, "exe", "")->fd;
    if (fchown(program, getuid() + 1, (gid_t)-1) != 0) {
        print_message("only root can give a file away\n");
        skip();
    }
    assert_string_equal(obstacle_of(start), "");
    fchmod(program, S_ISUID | S_IRWXU);
    assert_string_equal(obstacle_of(start), "it is setuid or has capabilities");
}

static int forget_all(void **state)
{
    return tear_down(state) || forget_written_files(state);
}

int main(void)
{
#define ON_A_NEW_LEDGER(test) cmocka_unit_test_setup_teardown(test, set_up, forget_all)
    const struct CMUnitTest tests[] = {
        ON_A_NEW_LEDGER(a_mappings_use_shows_in_its_marks_and_its_neighbour),
        ON_A_NEW_LEDGER(a_mapping_that_is_listed_again_is_visited_once),
        ON_A_NEW_LEDGER(each_page_is_in_one_part_and_the_probes_are_in_none),
        ON_A_NEW_LEDGER(the_probes_share_is_its_part_of_its_pages_and_their_tables),
        ON_A_NEW_LEDGER(the_heap_is_the_most_lately_live_that_can_be_resident),
        ON_A_NEW_LEDGER(without_a_count_no_memory_is_the_allocators),
        ON_A_NEW_LEDGER(a_split_reads_a_live_thread_and_the_count_of_shared_pages),
        ON_A_NEW_LEDGER(rss_is_split_again_once_it_has_grown_by_a_margin),
        ON_A_NEW_LEDGER(far_below_the_expected_peak_a_tick_waits_for_half_the_distance),
        ON_A_NEW_LEDGER(a_slight_rise_while_the_heap_is_freed_keeps_the_earlier_split),
        ON_A_NEW_LEDGER(each_obstacle_to_preloading_is_named),
        ON_A_NEW_LEDGER(another_users_setuid_program_is_an_obstacle),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
