/* What the gauge makes of the kernel's figures: each process's share, pinned pages, and roles. */
#include "staged_proc.h"

#include "process/pagemap.h"

#define DISK makedev(8, 1)
#define FILE_PAGE (PAGE_IS_RESIDENT | PAGE_IS_OF_FILE)
#define OWN_PAGE (PAGE_IS_RESIDENT | PAGE_IS_UNSHARED)

static const struct resident counters = {.anonymous_bytes = 40 * MIB,
                                         .file_bytes = 9 * MIB,
                                         .shared_bytes = 2 * MIB,
                                         .page_table_bytes = 100 * KIB,
                                         .swap_bytes = 5 * MIB,
                                         .threads = 3};
static const struct walked sums = {{47 * MIB, 40 * MIB},
                                   .swap_bytes = 4 * MIB,
                                   .unshared_bytes = 31 * MIB,
                                   .unshared_dirty_bytes = 30 * MIB};

static uint64_t part_now(enum footprint_part part)
{
    return gauge_read(&gauge, true).footprint.parts[part];
}

static struct share share_now(pid_t pid)
{
    gauge_read(&gauge, true);
    return *meter_share(&gauge.meter, member_of(pid)->space);
}

static struct share expected_share(uint64_t own, uint64_t inherited, uint64_t divided)
{
    return (struct share){{{{[PART_PRIVATE] = own,
                             [PART_INHERITED] = inherited,
                             [PART_PAGE_TABLES] = 100 * KIB,
                             [PART_SWAP] = 4 * MIB,
                             [PART_KERNEL] = 3 * MAX(16 * KIB, PAGE)}},
                           sums.proportional},
                          {divided, 16 * MIB},
                          .anonymous_bytes = 44 * MIB,
                          .private_bytes = own};
}

static void assert_share(pid_t pid, struct share expected)
{
    struct share found = share_now(pid);
    assert_memory_equal(&found, &expected, sizeof found);
}

static void a_kernel_without_anonymous_shares_is_refused(void **state)
{
    (void)state;
    struct error error = {0};
    stage_walk(getpid(), sums);
    assert_true(gauge_check_kernel(&error));
    dprintf(restage(getpid(), "smaps_rollup"), "\nRss: 8 kB\nPss: 4 kB\n");
    assert_false(gauge_check_kernel(&error));
    assert_non_null(strstr(error.text, "Linux 5.3"));
}

static uint64_t added_bytes; /* 0 for a process that has ended */

static bool read_added(pid_t tid, struct reading *added)
{
    (void)tid;
    *added = (struct reading){{{[PART_PRIVATE] = added_bytes}}, {added_bytes, added_bytes}};
    return added_bytes;
}

static struct reading reading_with(uint64_t added, uint64_t faults)
{
    added_bytes = added;
    dprintf(restage(leader_of(ROOT), "stat"), "1 (app) S 1 0 0 0 0 0 %" PRIu64 " 0 0 0\n", faults);
    return gauge_read(&gauge, true);
}

static void what_measuring_adds_is_left_out_and_read_again_once_it_may_matter(void **state)
{
    (void)state;
    gauge.read_added = read_added;
    stage_private(ROOT, 208 * MIB);
    struct reading first = reading_with(8 * MIB, 1);
    assert_int_equal(first.footprint.parts[PART_PRIVATE], 200 * MIB);
    assert_int_equal(first.proportional.bytes, 200 * MIB);
    assert_int_equal(first.proportional.anonymous_bytes, 200 * MIB);
    const uint64_t many = 5 * meter_slack(&gauge.meter) / PAGE;
    assert_int_equal(reading_with(9 * MIB, many / 2).proportional.bytes, 200 * MIB);
    assert_int_equal(reading_with(9 * MIB, many).proportional.bytes, 199 * MIB);
    assert_int_equal(reading_with(10 * MIB, many + 1).proportional.bytes, 199 * MIB);
    assert_int_equal(reading_with(0, 3 * many).proportional.bytes, 199 * MIB);
    assert_false(meter_needs_reading(&gauge.meter, UNKNOWN_LEVELS)); /* though 208 are counted */
    assert_int_equal(reading_with(GIB, 3 * many).footprint.parts[PART_PRIVATE], 0);

    /* A relative changes its share without any fault of its own. */
    start_child(ROOT, CHILD, false);
    stage_walk(ROOT, (struct walked){{104 * MIB, 104 * MIB}});
    assert_int_equal(reading_with(4 * MIB, 3 * many).proportional.bytes, 100 * MIB);
    end_process(CHILD);
    stage_private(ROOT, 208 * MIB);
    assert_int_equal(reading_with(8 * MIB, 3 * many).proportional.bytes, 200 * MIB);
}

static void counters_bound_every_part(void **state)
{
    (void)state;
    struct resident now = counters;
    now.hugetlb_bytes = 64 * MIB;
    dprintf(restage(leader_of(ROOT), "stat"), "1 (app) S 1 0 0 0 0 0 70 0 7 0\n");
    for (int is_alone = false; is_alone <= true; is_alone++) {
        now.locked_bytes = is_alone ? MIB : GIB; /* no more than its pages of files can count */
        stage_counters(ROOT, now);
        struct counters found = gauge.meter.source.count(&gauge, member_of(ROOT)->space, is_alone);
        assert_int_equal(found.anonymous_bytes, 45 * MIB);
        assert_int_equal(found.file_bytes, 11 * MIB);
        assert_int_equal(found.other_bytes, 100 * KIB + 3 * gauge_stack_bytes() + 64 * MIB +
                                                (is_alone ? MIB : 9 * MIB));
        assert_int_equal(found.faults, is_alone ? 0 : 77);
    }
    assert_int_equal(gauge.meter.page_bytes, PAGE);
}

static void a_lone_process_owns_all_that_it_has_not_freed_lazily(void **state)
{
    (void)state;
    struct walked lazy = sums;
    lazy.lazy_bytes = 6 * MIB;
    stage_counters(ROOT, counters);
    stage_walk(ROOT, lazy);
    stage_region(ROOT, (struct staged_region){1, 1});
    assert_share(ROOT, expected_share(34 * MIB, 0, 0));
    assert_false(record.has_unread_process || record.has_unread_family || record.has_unread_file);
}

static void in_a_family_what_is_not_private_is_inherited(void **state)
{
    (void)state;
    stage_counters(ROOT, counters);
    stage_walk(ROOT, sums);
    start_child(ROOT, CHILD, false);
    staged(ROOT, "smaps");
    assert_share(ROOT, expected_share(30 * MIB, 10 * MIB, 14 * MIB));
    assert_int_equal(staged(ROOT, "smaps")->readings, 0); /* the slow walk is for lazy pages */
}

static void dirty_pages_of_files_are_told_from_private_ones_by_their_regions(void **state)
{
    (void)state;
    struct walked dirty = sums;
    dirty.unshared_bytes = dirty.unshared_dirty_bytes = 45 * MIB;
    stage_counters(ROOT, counters);
    stage_walk(ROOT, dirty);
    stage_region(ROOT,
                 (struct staged_region){1, 1, .sizes = "Anonymous: 2048\nPrivate_Dirty: 1024\n"});
    start_child(ROOT, CHILD, false);
    assert_int_equal(part_now(PART_PRIVATE), MIB);
}

/* It freed 2 MiB that are its own, and 8 MiB that it shares with one other. */
static void shared_pages_are_lazy_only_if_they_were_freed_before_the_fork(void **state)
{
    (void)state;
    const struct {
        bool frees_lazily;
        uint64_t at_fork, dropped;
    } cases[] = {{false, 8, 2}, {true, 0, 2}, {true, 4, 4}, {true, 8, 6}, {true, 16, 6}};
    for (size_t i = 0; i < LENGTH(cases); i++) {
        start_again();
        gauged_of(ROOT)->frees_lazily = cases[i].frees_lazily;
        stage_walk(CHILD, (struct walked){{MIB}, .lazy_bytes = cases[i].at_fork * MIB});
        start_child(ROOT, CHILD, false);
        for (pid_t pid = ROOT; pid <= CHILD; pid++) {
            stage_counters(pid, counters);
            stage_walk(pid, (struct walked){sums.proportional, .lazy_bytes = 10 * MIB,
                                            .unshared_bytes = 36 * MIB,
                                            .unshared_dirty_bytes = 36 * MIB});
            stage_region(pid, (struct staged_region){1, 1,
                                                     .sizes = "Rss: 10240\nPss: 6144\nLazyFree: "
                                                              "10240\nShared_Clean: 8192\n"});
            struct share share = share_now(pid);
            const uint64_t *parts = share.reading.footprint.parts, kept = 40 - cases[i].dropped;
            assert_int_equal(parts[PART_PRIVATE], MIN(kept, 36) * MIB);
            assert_int_equal(parts[PART_PRIVATE] + parts[PART_INHERITED], kept * MIB);
        }
    }
}

static bool is_walked_with(struct resident now)
{
    stage_counters(ROOT, now);
    stage_walk(ROOT, sums);
    gauge_read(&gauge, true);
    return staged(ROOT, "smaps_rollup")->readings;
}

static void a_large_lone_process_is_followed_by_its_counters(void **state)
{
    (void)state;
    assert_true(is_walked_with(counters));
    const uint64_t sizes[] = {50 * MIB, 20 * MIB};
    for (size_t i = 0; i < LENGTH(sizes); i++) {
        struct resident now = counters;
        uint64_t bytes = now.anonymous_bytes = sizes[i];
        assert_false(is_walked_with(now));
        struct share expected = expected_share(bytes, 0, 0);
        expected.reading.footprint.parts[PART_SWAP] = 5 * MIB;
        expected.reading.proportional = (struct proportional){bytes + 7 * MIB, bytes};
        expected.anonymous_bytes = bytes + 5 * MIB;
        assert_share(ROOT, expected);
    }
}

static void it_is_walked_again_once_its_files_have_moved_by_the_slack(void **state)
{
    (void)state;
    gauge.meter.peaks.footprint = 200 * MIB;
    struct resident now = counters;
    assert_true(is_walked_with(now));
    now.file_bytes += MIB;
    assert_false(is_walked_with(now));
    now.shared_bytes += KIB;
    assert_true(is_walked_with(now));
    now.shared_bytes -= MIB;
    assert_false(is_walked_with(now));
    now.file_bytes -= KIB;
    assert_true(is_walked_with(now));
}

static void one_that_is_small_or_shares_or_frees_lazily_is_always_walked(void **state)
{
    (void)state;
    const struct resident small = {.anonymous_bytes = 8 * MIB},
                          large = {.anonymous_bytes = 8 * MIB + KIB};
    assert_true(is_walked_with(small) && is_walked_with(small));
    assert_false(is_walked_with(large));
    start_child(ROOT, CHILD, false);
    assert_true(is_walked_with(large) && is_walked_with(large));
    end_process(CHILD);
    assert_true(is_walked_with(large));
    assert_false(is_walked_with(large));
    gauged_of(ROOT)->frees_lazily = true;
    assert_true(is_walked_with(large));
}

static void a_hidden_process_counts_by_its_counters_only_while_it_is_alone(void **state)
{
    (void)state;
    stage_counters(ROOT, counters);
    hide(ROOT);
    struct reading reading = gauge_read(&gauge, true);
    assert_int_equal(reading.footprint.parts[PART_PRIVATE], 40 * MIB);
    assert_int_equal(reading.footprint.parts[PART_SWAP], 5 * MIB);
    assert_int_equal(reading.proportional.bytes, 40 * MIB);
    assert_true(record.has_unread_process && !record.has_unread_family);
    assert_true(is_walked_with(counters));

    start_child(ROOT, CHILD, false);
    hide(ROOT);
    assert_int_equal(gauge_read(&gauge, true).proportional.bytes, 0);
    end_process(CHILD);
    gauge_read(&gauge, true);
    assert_true(record.has_unread_family);
}

static void a_process_that_has_just_ended_is_no_reason_for_doubt(void **state)
{
    (void)state;
    struct reading reading = gauge_read(&gauge, true);
    assert_int_equal(footprint_total(&reading.footprint), 0);
    assert_false(record.has_unread_process || record.has_unread_file);
}

static void a_locked_page_counts_once_if_it_is_of_a_file_on_disk(void **state)
{
    (void)state;
    start_child(ROOT, CHILD, false);
    for (pid_t pid = ROOT; pid <= CHILD; pid++) {
        stage_counters(pid, (struct resident){.file_bytes = MIB, .locked_bytes = MIB});
        stage_pages(pid, 0, 100, FILE_PAGE);
    }
    stage_region(ROOT, (struct staged_region){10, 4, 0, DISK, 1, "lo"});
    stage_pages(ROOT, 10, 1, OWN_PAGE); /* a copy, which is anonymous */
    stage_region(ROOT, (struct staged_region){20, 5, 0, DISK, 2});
    stage_region(ROOT, (struct staged_region){30, 5, 0, 0, 0, "lo"});
    stage_region(ROOT, (struct staged_region){40, 5, 0, gauge.files.devices.internal, 1, "lo"});
    assert_int_equal(part_now(PART_LOCKED), 3 * PAGE);
    stage_region(CHILD, (struct staged_region){50, 4, 2, DISK, 1, "lo", .is_shared = true});
    assert_int_equal(part_now(PART_LOCKED), 5 * PAGE);
    stage_region(CHILD, (struct staged_region){60, 2, 2, DISK, 3, "lo"});
    stage_region(CHILD, (struct staged_region){70, 2, 2, makedev(8, 2), 3, "lo"});
    stage_region(CHILD, (struct staged_region){80, 2, 1026, DISK, 3, "lo"});
    assert_int_equal(part_now(PART_LOCKED), 11 * PAGE);
    assert_int_equal(part_now(PART_SHMEM), 0);
}

static void private_huge_pages_count_once_until_they_are_copied(void **state)
{
    (void)state;
    start_child(ROOT, CHILD, false);
    for (pid_t pid = ROOT; pid <= CHILD; pid++) {
        stage_counters(pid, (struct resident){.hugetlb_bytes = MIB});
        stage_region(pid, (struct staged_region){10, 10, 0, DISK, 1, "ht"});
        stage_pages(pid, 10, 3, OWN_PAGE);
        stage_pages(pid, 13, 4, PAGE_IS_RESIDENT);
        stage_pages(pid, 17, 2, FILE_PAGE);
        stage_region(pid, (struct staged_region){20, 5, 0, DISK, 2, "ht", .is_shared = true});
        stage_pages(pid, 20, 5, OWN_PAGE);
        stage_region(pid, (struct staged_region){30, 1, 0, DISK, 3, "ht"});
    }
    stage_region(CHILD, (struct staged_region){40, 2, 6, DISK, 1, "ht"});
    stage_pages(CHILD, 40, 2, PAGE_IS_RESIDENT);
    assert_int_equal(part_now(PART_SHMEM), (2 * 3 + 4 + 1) * PAGE);
    assert_int_equal(part_now(PART_LOCKED), 0);
}

static void pinned_pages_are_sought_only_for_a_reading_and_where_there_are_some(void **state)
{
    (void)state;
    stage_counters(ROOT, counters);
    stage_region(ROOT, (struct staged_region){10, 4, 0, DISK, 1, "lo"});
    gauge_read(&gauge, true);
    stage_counters(ROOT, (struct resident){.hugetlb_bytes = GIB});
    assert_true(meter_needs_reading(&gauge.meter, UNKNOWN_LEVELS));
    assert_int_equal(staged(ROOT, "smaps")->readings, 0);
}

static void pinned_pages_that_are_hidden_put_the_figure_in_doubt(void **state)
{
    (void)state;
    stage_counters(ROOT, (struct resident){.hugetlb_bytes = MIB});
    gauge_read(&gauge, true);
    assert_false(record.has_unread_file);
    hide(ROOT);
    start_child(ROOT, CHILD, false);
    stage_counters(CHILD, (struct resident){.hugetlb_bytes = MIB});
    gauge_read(&gauge, true);
    assert_true(record.has_unread_file);
}

static void map_one_page_in(pid_t pid)
{
    struct file_key key = ram_files_invent_key(&gauge.files);
    ram_mappings_add(&gauge.files, &gauged_of(pid)->files, (struct ram_mapping){key, 0, PAGE});
    ram_files_see_page(&gauge.files, key, 0);
}

static void a_fork_passes_on_all_but_locks(void **state)
{
    (void)state;
    map_one_page_in(ROOT);
    struct gauged *root = gauged_of(ROOT);
    root->program_break = 7 * PAGE;
    root->locks_pages = root->files.is_stale = true;
    start_child(ROOT, OTHER, false);
    assert_false(gauged_of(OTHER)->frees_lazily);
    end_process(OTHER);
    gauged_of(ROOT)->frees_lazily = true;
    start_child(ROOT, CHILD, false);
    const struct gauged *child = gauged_of(CHILD);
    assert_int_equal(child->program_break, 7 * PAGE);
    assert_true(child->frees_lazily && child->files.is_stale && !child->locks_pages);
    assert_false(gauge_is_alone(&gauge, member_of(ROOT)));

    exec_in(ROOT, "other");
    assert_true(gauge_is_alone(&gauge, member_of(CHILD)) && !gauged_of(ROOT)->program_break);
    assert_int_equal(gauge.files.bytes, PAGE);
    end_process(CHILD);
    assert_int_equal(gauge.files.bytes, 0);
    assert_int_equal(gauge.spaces.count, 1);
}

static void an_address_space_counts_once_until_its_last_user_leaves(void **state)
{
    (void)state;
    stage_private(ROOT, 4 * MIB);
    stage_private(CHILD, 4 * MIB);
    map_one_page_in(ROOT);
    start_child(ROOT, CHILD, true);
    assert_true(gauge_is_alone(&gauge, member_of(ROOT)));
    assert_int_equal(part_now(PART_PRIVATE), 4 * MIB);
    assert_true(record.roles.count == 1 && record.roles.items->processes == 1);
    end_process(ROOT);
    assert_int_equal(part_now(PART_PRIVATE), 4 * MIB);
    assert_int_equal(part_now(PART_SHMEM), PAGE);
}

static void the_run_time_of_a_space_is_known_only_if_it_has_one_user(void **state)
{
    (void)state;
    struct member *self = tree_add(&tree, getpid(), NULL, false);
    uint64_t space = self->space, before = proc_cpu_ns(getpid());
    uint64_t found = gauge.meter.source.run_time(&gauge, space);
    assert_in_range(found, before, proc_cpu_ns(getpid()));
    tree_add(&tree, CHILD, self, true);
    assert_int_equal(gauge.meter.source.run_time(&gauge, space), 0);
}

static void without_traps_any_mapping_may_have_changed(void **state)
{
    (void)state;
    const struct resident residents[] = {{.shared_bytes = 1}, {.hugetlb_bytes = 1}, {0}};
    for (size_t i = 0; i < LENGTH(residents); i++) {
        start_again();
        member_of(ROOT)->resident = residents[i];
        gauge_tick(&gauge, true);
        assert_false(gauged_of(ROOT)->files.is_stale || gauged_of(ROOT)->frees_lazily);
        gauge_tick(&gauge, false);
        assert_int_equal(gauged_of(ROOT)->files.is_stale, i < 2);
        assert_true(gauged_of(ROOT)->frees_lazily);
    }
    map_one_page_in(ROOT);
    gauge_tick(&gauge, false);
    assert_true(gauged_of(ROOT)->files.is_stale);
}

static void an_unseen_close_matters_above_a_mebibyte_and_the_slack(void **state)
{
    (void)state;
    const struct {
        struct ended_file ended;
        uint64_t peak;
        bool matters;
    } cases[] = {{{MIB, ROOT}, 0, false},
                 {{MIB + 1, ROOT}, 0, true},
                 {{2 * MIB, CHILD}, 0, false},
                 {{2 * MIB, ROOT}, 400 * MIB, false},
                 {{2 * MIB + 1, ROOT}, 400 * MIB, true}};
    start_child(ROOT, CHILD, false);
    member_of(ROOT)->closes = CLOSES_UNTRAPPED;
    member_of(CHILD)->closes = CLOSES_TRAPPED;
    for (size_t i = 0; i < LENGTH(cases); i++) {
        record.has_unseen_close = false;
        gauge.meter.peaks.footprint = cases[i].peak;
        gauge.files.largest_ended = cases[i].ended;
        gauge_read(&gauge, true);
        assert_int_equal(record.has_unseen_close, cases[i].matters);
        assert_int_equal(gauge.files.largest_ended.bytes, 0);
    }
}

static void each_program_needs_the_file_pages_of_its_largest_process(void **state)
{
    (void)state;
    const uint64_t mebibytes[] = {3, 5, 2, 4, 10};
    for (pid_t i = 0; i < (pid_t)LENGTH(mebibytes); i++) {
        if (i)
            start_child(ROOT, ROOT + i, false);
        stage_counters(
            ROOT + i, (struct resident){.file_bytes = mebibytes[i] * MIB, .page_table_bytes = KIB});
    }
    exec_in(ROOT + 4, "other");
    gauge_read(&gauge, true);
    assert_int_equal(record.most_needed_bytes, 15 * MIB + 5 * KIB);
    end_process(ROOT + 4);
    gauge_read(&gauge, true);
    assert_int_equal(record.most_needed_bytes, 15 * MIB + 5 * KIB);
}

static void the_trend_ends_at_the_final_reading_and_the_peak_at_our_signal(void **state)
{
    (void)state;
    tree.is_past_final = true;
    stage_private(ROOT, MIB);
    gauge_read(&gauge, true);
    assert_int_equal(record.growth.count, 0);
    tree.was_told_to_stop = true;
    stage_private(ROOT, 2 * MIB);
    assert_int_equal(part_now(PART_PRIVATE), 2 * MIB);
    assert_int_equal(footprint_total(&record.peak.footprint), MIB);
    assert_int_equal(record.most_needed_bytes, MIB);

    tree.is_past_final = tree.was_told_to_stop = false;
    tree.started -= 1000;
    gauge_read(&gauge, true);
    assert_true(record.growth.count == 1 && record.growth.points->seconds >= 1000);
}

static void a_role_is_named_by_the_plain_words_of_a_title_or_else_by_the_program(void **state)
{
    (void)state;
    const char *const names[][2] = {{"nginx: worker process", "nginx: worker process"},
                                    {"nginx: master process /sbin/nginx", "nginx: master process"},
                                    {"postgres: 15/main: walwriter ", "postgres: walwriter"},
                                    {"sshd: alice@pts:0", "sshd: alice"},
                                    {"pool: worker 12", "pool: worker"},
                                    {"pool: 12", "pool: "},
                                    {"server --password: secret", "app"},
                                    {"/opt/a: b", "app"},
                                    {"host:80", "app"},
                                    {": secret", "app"},
                                    {"", "app"}};
    for (size_t i = 0; i < LENGTH(names); i++) {
        stage_private(ROOT, (i + 1) * KIB);
        dprintf(restage(ROOT, "cmdline"), "%s", names[i][0]);
        gauge_read(&gauge, true);
        assert_int_equal(record.roles.count, 1);
        assert_string_equal(record.roles.items->name, names[i][1]);
    }
}

static void a_program_that_was_started_is_a_helper_until_it_has_workers(void **state)
{
    (void)state;
    const struct role expected[] = {{"app", "parent", 1, MIB},
                                    {"app", "worker", 2, (2 + 5) * MIB},
                                    {"app", "helper", 1, 3 * MIB},
                                    {"pool", "parent", 1, 0, 0, KIB}};
    for (pid_t i = 0; i < 5; i++) {
        if (i)
            start_child(i < 4 ? ROOT : ROOT + 3, ROOT + i, false);
        if (i == 2 || i == 3)
            exec_in(ROOT + i, "program");
        stage_private(ROOT + i, (uint64_t)(i + 1) * MIB);
    }
    stage_counters(ROOT + 3, (struct resident){.name = "pool", .page_table_bytes = KIB});
    stage_walk(ROOT + 3, (struct walked){{KIB}});
    gauge_read(&gauge, true);
    end_process(CHILD); /* and the roles stay those of the peak */
    gauge_read(&gauge, true);
    assert_int_equal(record.roles.count, LENGTH(expected));
    for (size_t i = 0; i < LENGTH(expected); i++) {
        const struct role *role = &record.roles.items[i];
        assert_string_equal(role->name, expected[i].name);
        assert_string_equal(role->kind, expected[i].kind);
        assert_int_equal(role->processes, expected[i].processes);
        assert_int_equal(role->private_bytes, expected[i].private_bytes);
        assert_int_equal(role->page_table_bytes, expected[i].page_table_bytes);
    }
}

static void a_roles_private_memory_includes_swap_and_kernel_stacks(void **state)
{
    (void)state;
    stage_counters(ROOT, counters);
    stage_walk(ROOT, sums);
    gauge_read(&gauge, true);
    assert_int_equal(record.roles.items->private_bytes, 44 * MIB + 3 * gauge_stack_bytes());
}

static void the_largest_process_at_the_peak_is_named_if_there_are_several(void **state)
{
    (void)state;
    dprintf(restage(ROOT, "exe"), "/bin/make");
    dprintf(restage(CHILD, "exe"), "/lib/cc1");
    stage_private(ROOT, 5 * MIB);
    gauge_read(&gauge, true);
    assert_string_equal(record.largest.command, "");

    start_child(ROOT, CHILD, false);
    stage_private(CHILD, 5 * MIB);
    gauge_read(&gauge, true);
    assert_string_equal(record.largest.command, "make");
    stage_private(CHILD, 7 * MIB);
    gauge_read(&gauge, true);
    assert_string_equal(record.largest.command, "cc1");
    assert_int_equal(record.largest.bytes, 7 * MIB);

    start_child(ROOT, OTHER, false);
    stage_private(OTHER, 4 * MIB);
    stage_private(CHILD, 6 * MIB);
    unstage(CHILD, "exe"); /* it is asked only once */
    gauge_read(&gauge, true);
    assert_string_equal(record.largest.command, "cc1");
    assert_int_equal(record.largest.bytes, 6 * MIB);
    assert_int_equal(record.largest.space, member_of(CHILD)->space);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        STAGED(a_kernel_without_anonymous_shares_is_refused),
        STAGED(what_measuring_adds_is_left_out_and_read_again_once_it_may_matter),
        STAGED(counters_bound_every_part),
        STAGED(a_lone_process_owns_all_that_it_has_not_freed_lazily),
        STAGED(in_a_family_what_is_not_private_is_inherited),
        STAGED(dirty_pages_of_files_are_told_from_private_ones_by_their_regions),
        STAGED(shared_pages_are_lazy_only_if_they_were_freed_before_the_fork),
        STAGED(a_large_lone_process_is_followed_by_its_counters),
        STAGED(it_is_walked_again_once_its_files_have_moved_by_the_slack),
        STAGED(one_that_is_small_or_shares_or_frees_lazily_is_always_walked),
        STAGED(a_hidden_process_counts_by_its_counters_only_while_it_is_alone),
        STAGED(a_process_that_has_just_ended_is_no_reason_for_doubt),
        STAGED(a_locked_page_counts_once_if_it_is_of_a_file_on_disk),
        STAGED(private_huge_pages_count_once_until_they_are_copied),
        STAGED(pinned_pages_are_sought_only_for_a_reading_and_where_there_are_some),
        STAGED(pinned_pages_that_are_hidden_put_the_figure_in_doubt),
        STAGED(a_fork_passes_on_all_but_locks),
        STAGED(an_address_space_counts_once_until_its_last_user_leaves),
        STAGED(the_run_time_of_a_space_is_known_only_if_it_has_one_user),
        STAGED(without_traps_any_mapping_may_have_changed),
        STAGED(an_unseen_close_matters_above_a_mebibyte_and_the_slack),
        STAGED(each_program_needs_the_file_pages_of_its_largest_process),
        STAGED(the_trend_ends_at_the_final_reading_and_the_peak_at_our_signal),
        STAGED(a_role_is_named_by_the_plain_words_of_a_title_or_else_by_the_program),
        STAGED(a_program_that_was_started_is_a_helper_until_it_has_workers),
        STAGED(a_roles_private_memory_includes_swap_and_kernel_stacks),
        STAGED(the_largest_process_at_the_peak_is_named_if_there_are_several),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
