/* What each call means for the gauge, and how it follows a process's mappings of RAM files. */
#include "staged_proc.h"

#include "process/pagemap.h"

#define RAM (gauge.files.devices.internal)
#define FILE_PAGE (PAGE_IS_RESIDENT | PAGE_IS_OF_FILE)
#define BIT(kind) (1U << (kind))

static struct ram_mappings *mappings(void)
{
    return &gauged_of(ROOT)->files;
}

static struct trap range(enum trap_kind kind, uint64_t first, uint64_t count)
{
    return (struct trap){kind, first * PAGE, count * PAGE, .fd = -1};
}

static struct trap unmapping(uint64_t first, uint64_t count)
{
    return (struct trap){TRAP_UNMAP, first * PAGE, count * PAGE, .ends_mapping = true};
}

static struct levels release_of(pid_t pid, struct trap trap)
{
    return call_release(&gauge, member_of(pid), pid, &trap);
}

static void assert_release(pid_t pid, struct trap trap, struct levels expected)
{
    struct levels found = release_of(pid, trap);
    assert_int_equal(found.footprint, expected.footprint);
    assert_int_equal(found.proportional, expected.proportional);
}

/* The descriptors that it names are those of this process. */
static void tell(struct trap trap, int64_t result)
{
    if (call_note_start(&gauge, member_of(ROOT), &trap))
        call_note_end(&gauge, member_of(ROOT), getpid(), &trap, result);
}

static void map_shared(uint64_t first, uint64_t count)
{
    tell((struct trap){TRAP_MAP_SHARED, .fd = -1, {count * PAGE}}, (int64_t)(first * PAGE));
}

/* The pages of RAM files that count, once the process has been looked at with those counters. */
static uint64_t pages_after_look(struct resident now)
{
    stage_counters(ROOT, now);
    gauge_look_at(&gauge, member_of(ROOT));
    return gauge.files.bytes / PAGE;
}

static uint64_t pages_with_resident(uint64_t pages)
{
    return pages_after_look((struct resident){.shared_bytes = pages * PAGE});
}

static unsigned kinds_for_which(bool (*holds)(struct trap trap), struct trap trap)
{
    unsigned kinds = 0;
    for (trap.kind = TRAP_NOTHING; trap.kind <= TRAP_EXIT; trap.kind++)
        kinds |= holds(trap) ? BIT(trap.kind) : 0;
    return kinds;
}

static bool needs_closes(struct trap trap)
{
    return call_needs_closes(&gauge, &trap);
}

static void closes_are_needed_once_a_file_may_be_without_a_name(void **state)
{
    (void)state;
    const struct trap plain = {0};
    assert_int_equal(kinds_for_which(needs_closes, plain), 0);
    assert_true(needs_closes((struct trap){TRAP_OPEN, .opens_nameless = true}));
    gauge.files.bytes = PAGE;
    assert_int_equal(kinds_for_which(needs_closes, plain), BIT(TRAP_UNLINK));
    gauge.files.bytes = 0;
    table_put(&gauge.files.changing, &(struct file_key){0}); /* one that is open, and still empty */
    assert_int_equal(kinds_for_which(needs_closes, plain), BIT(TRAP_UNLINK));
}

static bool may_release_anything(struct trap trap)
{
    struct levels release = release_of(ROOT, trap);
    assert_int_equal(release.footprint, release.proportional);
    assert_true(!release.footprint || release.footprint == UINT64_MAX);
    return release.footprint;
}

static void a_call_on_unknown_files_releases_something_only_if_there_are_some(void **state)
{
    (void)state;
    const struct trap plain = {.fd = -1}, truncating = {.fd = -1, .truncates = true};
    const unsigned closing = BIT(TRAP_DROP_FILES) | BIT(TRAP_EXEC) | BIT(TRAP_EXIT),
                   removing = BIT(TRAP_UNLINK) | BIT(TRAP_UNMOUNT), always = BIT(TRAP_DROP_PAGES);
    gauge.queued_bytes = meter_slack(&gauge.meter);
    assert_int_equal(kinds_for_which(may_release_anything, truncating), always);
    gauge.queued_bytes++;
    assert_int_equal(kinds_for_which(may_release_anything, truncating), always | closing);
    gauge.queued_bytes = 0;
    gauge.files.bytes = PAGE;
    assert_int_equal(kinds_for_which(may_release_anything, plain), always | closing | removing);
    assert_int_equal(kinds_for_which(may_release_anything, truncating),
                     always | closing | removing | BIT(TRAP_OPEN));
}

static bool unsettles(struct trap trap)
{
    return call_unsettles(&gauge, member_of(CHILD), &trap);
}

static void only_a_family_is_unsettled_by_more_than_forks(void **state)
{
    (void)state;
    const unsigned leaving = BIT(TRAP_FORK) | BIT(TRAP_EXEC) | BIT(TRAP_EXIT),
                   unmappings = BIT(TRAP_UNMAP) | BIT(TRAP_REMAP) | BIT(TRAP_FREE_LAZILY) |
                                BIT(TRAP_PUNCH) | BIT(TRAP_MAP_SHARED);
    start_child(ROOT, OTHER, false);
    start_child(ROOT, CHILD, false);
    const struct trap small = {.length = meter_slack(&gauge.meter)},
                      large = {.length = small.length + 1};
    assert_int_equal(kinds_for_which(unsettles, small), leaving);
    assert_int_equal(kinds_for_which(unsettles, large), leaving | unmappings);
    exec_in(CHILD, "other");
    assert_int_equal(kinds_for_which(unsettles, large), BIT(TRAP_FORK));
    end_process(CHILD);
    start_child(ROOT, CHILD, true);
    assert_int_equal(kinds_for_which(unsettles, large), BIT(TRAP_FORK));
}

static bool is_followed(struct trap trap)
{
    return call_note_start(&gauge, member_of(ROOT), &trap);
}

static void a_call_is_followed_to_its_end_only_if_that_may_change_a_file(void **state)
{
    (void)state;
    const unsigned always = BIT(TRAP_OPEN) | BIT(TRAP_CLOSE) | BIT(TRAP_RESIZE) | BIT(TRAP_PUNCH) |
                            BIT(TRAP_MAP_SHARED) | BIT(TRAP_ATTACH) | BIT(TRAP_UNMOUNT);
    assert_int_equal(kinds_for_which(is_followed, unmapping(1, 1)), always);
    map_shared(10, 4);
    assert_int_equal(kinds_for_which(is_followed, unmapping(1, 9)), always | BIT(TRAP_REMAP));
    ram_files_see_page(&gauge.files, mappings()->list.items->key, 0);
    assert_int_equal(kinds_for_which(is_followed, range(TRAP_UNMAP, 10, 4)),
                     always | BIT(TRAP_REMAP) | BIT(TRAP_DROP_FILES));
    assert_int_equal(mappings()->mapped_bytes, 4 * PAGE);
    assert_true(is_followed(unmapping(13, 4)));
    assert_int_equal(mappings()->mapped_bytes, 3 * PAGE);
}

static void lazy_freeing_locking_and_resizing_a_pipe_are_remembered(void **state)
{
    (void)state;
    const struct gauged *root = gauged_of(ROOT);
    start_child(ROOT, CHILD, true);
    tell(unmapping(1, 1), 0);
    assert_false(root->frees_lazily || root->locks_pages || gauge.has_lazy_pages ||
                 gauge.queues.has_resized_pipe);
    tell(range(TRAP_FREE_LAZILY, 1, 1), 0);
    assert_true(gauge.has_lazy_pages && !root->locks_pages);
    tell((struct trap){.locks_pages = true}, 0);
    tell((struct trap){.resizes_pipe = true}, 0);
    tell(unmapping(1, 1), 0);
    assert_true(root->frees_lazily && root->locks_pages && gauge.queues.has_resized_pipe);
    end_process(CHILD);
    exec_in(ROOT, "other");
    tell(unmapping(1, 1), 0);
    assert_true(gauge.has_lazy_pages);
}

/* Its counters stay level, but the other process keeps the old pages. */
static void replacing_shared_pages_with_new_ones_calls_for_a_reading(void **state)
{
    (void)state;
    for (pid_t pid = ROOT; pid <= CHILD; pid++) {
        stage_counters(pid, (struct resident){.anonymous_bytes = 8 * MIB});
        stage_walk(pid, (struct walked){{4 * MIB, 4 * MIB}});
    }
    start_child(ROOT, CHILD, false);
    gauge_read(&gauge, true);
    tell(range(TRAP_NOTHING, 1, MIB / PAGE), 0);
    assert_false(meter_needs_reading(&gauge.meter, UNKNOWN_LEVELS));
    tell(unmapping(1, MIB / PAGE), 0);
    assert_true(meter_needs_reading(&gauge.meter, UNKNOWN_LEVELS));
}

static void an_exit_releases_what_no_other_process_keeps(void **state)
{
    (void)state;
    const struct trap leaving = {TRAP_EXIT};
    const struct levels all = {45 * MIB + KIB, 49 * MIB}, own = {13 * MIB + KIB, 10 * MIB};
    struct resident now = {.anonymous_bytes = 40 * MIB,
                           .file_bytes = 9 * MIB,
                           .page_table_bytes = KIB,
                           .swap_bytes = 5 * MIB};
    stage_counters(ROOT, now);
    stage_walk(ROOT, (struct walked){{MIB}, .swap_bytes = 3 * MIB, .unshared_bytes = 10 * MIB});
    assert_release(ROOT, leaving, all);
    start_child(ROOT, CHILD, true);
    assert_release(ROOT, leaving, (struct levels){0});
    exec_in(CHILD, "other");
    start_child(ROOT, OTHER, false);
    assert_release(ROOT, leaving, own);
    gauge.has_lazy_pages = true;
    assert_release(ROOT, leaving, all);
    gauge.has_lazy_pages = false;
    hide(ROOT);
    assert_release(ROOT, leaving, all);
    now.locked_bytes = KIB;
    stage_counters(ROOT, now);
    assert_release(ROOT, leaving, UNKNOWN_LEVELS);
}

static void a_range_that_is_long_or_hidden_may_release_all_of_its_length(void **state)
{
    (void)state;
    const uint64_t most = 32 * MIB / PAGE;
    assert_release(ROOT, unmapping(1, 3), (struct levels){3 * PAGE, 3 * PAGE});
    stage_pages(ROOT, 1, 2, PAGE_IS_SWAPPED);
    assert_release(ROOT, unmapping(1, most), (struct levels){2 * PAGE, 2 * PAGE});
    assert_release(ROOT, unmapping(1, most + 1), (struct levels){32 * MIB + PAGE, 32 * MIB + PAGE});
}

static void a_range_may_release_every_file_that_is_mapped_in_it(void **state)
{
    (void)state;
    map_shared(10, 4);
    map_shared(14, 4);
    map_shared(18, 4);
    stage_pages(ROOT, 10, 12, FILE_PAGE);
    stage_pages(ROOT, 15, 1, PAGE_IS_RESIDENT); /* a private copy */
    assert_release(ROOT, unmapping(12, 5), (struct levels){5 * PAGE, 5 * PAGE});
    assert_int_equal(gauge.files.bytes, 4 * PAGE);
    assert_release(ROOT, unmapping(10, 1), (struct levels){3 * PAGE, PAGE});
    assert_int_equal(ram_mappings_look_at(&gauge.files, mappings(), ROOT, 11 * PAGE, 0), 0);
}

static void asking_for_the_break_does_not_move_it(void **state)
{
    (void)state;
    gauged_of(ROOT)->program_break = 9 * PAGE;
    struct trap trap = call_resolve(&gauge, member_of(ROOT), ROOT, (struct trap){TRAP_SET_BREAK});
    assert_false(trap_unmaps(&trap));
    assert_int_equal(gauged_of(ROOT)->program_break, 9 * PAGE);
}

static void a_detach_unmaps_the_whole_segment(void **state)
{
    (void)state;
    stage_region(ROOT, (struct staged_region){10, 4, 0, RAM, 1});
    stage_region(ROOT, (struct staged_region){14, 2, 4, RAM, 1});
    stage_region(ROOT, (struct staged_region){16, 2, 6, RAM, 2});
    tell((struct trap){TRAP_ATTACH}, -EINVAL);
    assert_false(mappings()->is_stale);
    tell((struct trap){TRAP_ATTACH}, (int64_t)(10 * PAGE));
    struct trap trap = call_resolve(&gauge, member_of(ROOT), ROOT, range(TRAP_DETACH, 10, 0));
    assert_true(trap.kind == TRAP_UNMAP && trap.ends_mapping);
    assert_true(trap.start == 10 * PAGE && trap.length == 6 * PAGE);
}

static struct trap resolved(enum trap_kind kind, int fd)
{
    return call_resolve(&gauge, member_of(ROOT), getpid(), (struct trap){kind, .fd = fd});
}

static void a_call_on_a_descriptor_matters_only_if_that_is_of_a_ram_file(void **state)
{
    (void)state;
    int ram = memfd_create("", 0), other = open("/proc/version", O_RDONLY),
        zeros = open("/dev/zero", O_RDONLY);
    const enum trap_kind kinds[][2] = {
        {TRAP_CLOSE, TRAP_NOTHING}, {TRAP_RESIZE, TRAP_NOTHING}, {TRAP_MAP_SHARED, TRAP_UNMAP}};
    for (size_t i = 0; i < LENGTH(kinds); i++) {
        assert_true(resolved(kinds[i][0], ram).kind == kinds[i][0]);
        assert_int_equal(resolved(kinds[i][0], ram).fd, ram);
        assert_true(resolved(kinds[i][0], other).kind == kinds[i][1]);
    }
    assert_true(resolved(TRAP_MAP_SHARED, -1).kind == TRAP_MAP_SHARED);
    assert_true(resolved(TRAP_MAP_SHARED, zeros).kind == TRAP_MAP_SHARED);
    assert_int_equal(resolved(TRAP_MAP_SHARED, zeros).fd, -1);
    close(ram), close(other), close(zeros);
}

static void a_resized_file_counts_at_once_and_a_closed_one_ends_at_once(void **state)
{
    (void)state;
    int fd = memfd_create("", 0);
    const struct trap closing = {TRAP_CLOSE, .fd = fd};
    assert_int_equal(fallocate(fd, 0, 0, (off_t)(2 * MIB)), 0);
    tell((struct trap){TRAP_RESIZE, .fd = fd}, 0);
    assert_int_equal(gauge.files.bytes, 2 * MIB);
    struct levels release = call_release(&gauge, member_of(ROOT), getpid(), &closing);
    assert_true(release.footprint == 2 * MIB && !release.proportional);
    close(fd);
    tell(closing, 0);
    assert_int_equal(gauge.files.bytes, 0);
}

static void a_file_that_has_ended_is_not_released_again(void **state)
{
    (void)state;
    int fd = memfd_create("", 0);
    tell((struct trap){TRAP_OPEN}, fd);
    assert_int_equal(gauge.files.nameless_files, 1);
    close(fd);
    assert_release(ROOT, (struct trap){TRAP_UNMOUNT}, (struct levels){0});
}

/* One of huge pages lies on a device of its own. A file of /proc stands in for it. */
static void the_device_of_a_memfd_is_ram_until_something_is_unmounted(void **state)
{
    (void)state;
    int fd = open("/proc/version", O_RDONLY);
    tell((struct trap){TRAP_OPEN}, fd);
    assert_false(ram_files_has_descriptor(&gauge.files, getpid(), fd));
    tell((struct trap){TRAP_OPEN, .opens_memfd = true}, fd);
    tell((struct trap){TRAP_UNMOUNT}, -EBUSY);
    assert_true(ram_files_has_descriptor(&gauge.files, getpid(), fd));
    tell((struct trap){TRAP_UNMOUNT}, 0);
    assert_false(ram_files_has_descriptor(&gauge.files, getpid(), fd));
    close(fd);
}

static void an_open_in_a_hidden_process_puts_the_figure_in_doubt(void **state)
{
    (void)state;
    call_note_end(&gauge, member_of(ROOT), ROOT, &(struct trap){TRAP_OPEN}, 3);
    assert_false(gauge.files.is_incomplete);
    hide(ROOT);
    call_note_end(&gauge, member_of(ROOT), ROOT, &(struct trap){TRAP_OPEN}, 3);
    call_note_end(&gauge, member_of(ROOT), getpid(), &(struct trap){TRAP_OPEN}, INT_MAX);
    assert_true(gauge.files.is_incomplete);
}

static void a_mapping_of_an_unknown_descriptor_is_sought_in_proc(void **state)
{
    (void)state;
    map_shared(1, 1);
    assert_false(mappings()->is_stale);
    tell((struct trap){TRAP_MAP_SHARED, .fd = INT_MAX, {PAGE}}, (int64_t)(5 * PAGE));
    assert_true(mappings()->is_stale && mappings()->list.count == 1);
}

static void descriptor_0_is_a_file_like_any_other(void **state)
{
    (void)state;
    int fd = memfd_create("", 0), input = dup(0);
    struct descriptor file;
    assert_true(dup2(fd, 0) == 0 && descriptor_read_own(0, &file));
    tell((struct trap){TRAP_MAP_SHARED, .fd = 0, {PAGE}}, (int64_t)PAGE);
    dup2(input, 0), close(input), close(fd);
    const struct ram_mapping expected = {{file.device, file.inode}, PAGE, 2 * PAGE};
    assert_memory_equal(mappings()->list.items, &expected, sizeof expected);
}

static void the_end_of_a_call_changes_only_what_the_call_did(void **state)
{
    (void)state;
    for (enum trap_kind kind = TRAP_NOTHING; kind <= TRAP_EXIT; kind++) {
        start_again();
        ram_devices_add(&gauge.files.devices, makedev(0, 900000));
        map_shared(10, 4);
        ram_files_see_page(&gauge.files, mappings()->list.items->key, 0);
        struct trap trap = range(kind, 10, 1);
        trap.mapping = (struct new_mapping){PAGE, 0, 13 * PAGE, PAGE};
        call_note_end(&gauge, member_of(ROOT), ROOT, &trap, (int64_t)(20 * PAGE));
        assert_int_equal(gauge.files.bytes, kind == TRAP_PUNCH ? 0 : PAGE);
        assert_int_equal(mappings()->list.count,
                         1 + (kind == TRAP_REMAP || kind == TRAP_MAP_SHARED));
        assert_int_equal(mappings()->mapped_bytes / PAGE, 4 + (kind == TRAP_MAP_SHARED));
        assert_int_equal(mappings()->is_stale, kind == TRAP_ATTACH);
        assert_int_equal(gauge.files.devices.known.count, kind != TRAP_UNMOUNT);
    }
}

static void a_range_that_is_being_unmapped_keeps_the_list_stale(void **state)
{
    (void)state;
    struct trap trap = unmapping(10, 4);
    map_shared(10, 4);
    stage_region(ROOT, (struct staged_region){10, 4, 0, RAM, 1});
    assert_true(call_note_start(&gauge, member_of(ROOT), &trap));
    mappings()->is_stale = true;
    assert_true(ram_mappings_renew(&gauge.files, mappings(), ROOT) && mappings()->is_stale);
    call_note_end(&gauge, member_of(ROOT), ROOT, &trap, 0);
    unstage(ROOT, "maps");
    stage_region(ROOT, (struct staged_region){1, 1});
    assert_true(ram_mappings_renew(&gauge.files, mappings(), ROOT));
    assert_false(mappings()->is_stale || mappings()->list.count);

    map_shared(10, 4);
    tell(trap, 0);
    assert_false(mappings()->is_stale);
}

static void a_renewed_list_has_each_region_once_and_keeps_what_was_seen(void **state)
{
    (void)state;
    map_shared(10, 4);
    map_shared(30, 4);
    stage_pages(ROOT, 10, 2, FILE_PAGE);
    stage_pages(ROOT, 30, 4, FILE_PAGE);
    assert_int_equal(pages_with_resident(6), 6);
    for (int repeat = 0; repeat < 2; repeat++) {
        stage_region(ROOT, (struct staged_region){10, 4, 0, RAM, 1});
        stage_region(ROOT, (struct staged_region){20, 3, 7, RAM, 2});
    }
    stage_region(ROOT, (struct staged_region){15, 1, 0, RAM, 3});
    stage_region(ROOT, (struct staged_region){30, 4, 0, makedev(8, 1), 4});
    assert_int_equal(ram_mappings_look_at(&gauge.files, mappings(), ROOT, 20 * PAGE, PAGE), 0);
    assert_int_equal(staged(ROOT, "maps")->readings, 0);
    mappings()->is_stale = true;
    ram_mappings_look_at(&gauge.files, mappings(), ROOT, 20 * PAGE, PAGE);
    const struct ram_mapping expected = {{RAM, 2}, 20 * PAGE, 23 * PAGE, 7 * PAGE};
    assert_int_equal(mappings()->list.count, 2);
    assert_memory_equal(&mappings()->list.items[1], &expected, sizeof expected);
    assert_int_equal(mappings()->mapped_bytes, 7 * PAGE);
    assert_int_equal(gauge.files.bytes, 2 * PAGE);
}

static void resident_pages_that_no_mapping_explains_renew_the_list_once(void **state)
{
    (void)state;
    const uint64_t step = 256 * KIB / PAGE, pages[] = {step, step + 1, 2 * step + 1, 2 * step + 2},
                   readings[] = {0, 1, 1, 2};
    map_shared(10, 4);
    stage_region(ROOT, (struct staged_region){10, 4, 0, RAM, 1});
    for (size_t i = 0; i < LENGTH(pages); i++) {
        pages_with_resident(4 + pages[i]);
        assert_int_equal(staged(ROOT, "maps")->readings, readings[i]);
    }
}

static void pages_are_sought_only_when_there_may_be_new_ones(void **state)
{
    (void)state;
    map_shared(10, 8);
    stage_pages(ROOT, 10, 1, FILE_PAGE);
    assert_int_equal(pages_with_resident(0), 0);
    assert_int_equal(pages_with_resident(1), 1);
    stage_pages(ROOT, 11, 1, FILE_PAGE);
    assert_int_equal(pages_with_resident(1), 1);
    assert_int_equal(pages_with_resident(0), 1);
    assert_int_equal(
        pages_after_look((struct resident){.shared_bytes = PAGE, .hugetlb_bytes = PAGE}), 2);

    /* After each of these, one page may have gone and another come. */
    release_of(ROOT, range(TRAP_UNMAP, 10, 1));
    stage_pages(ROOT, 12, 1, FILE_PAGE);
    assert_int_equal(pages_with_resident(2), 3);
    map_shared(30, 1);
    stage_pages(ROOT, 13, 1, FILE_PAGE);
    assert_int_equal(pages_with_resident(2), 4);
    stage_pages(ROOT, 14, 1, FILE_PAGE);
    release_of(ROOT, (struct trap){TRAP_DROP_PAGES});
    assert_int_equal(gauge.files.bytes, 5 * PAGE);
    tell(range(TRAP_PUNCH, 10, 2), 0);
    assert_int_equal(gauge.files.bytes, 3 * PAGE);
    assert_int_equal(pages_with_resident(2), 5);
    stage_pages(ROOT, 15, 1, FILE_PAGE);
    tell(range(TRAP_REMAP, 50, 1), (int64_t)(60 * PAGE));
    assert_int_equal(pages_with_resident(2), 5);
}

static void huge_pages_are_sought_though_the_kernel_counts_them_apart(void **state)
{
    (void)state;
    map_shared(10, 4);
    stage_pages(ROOT, 10, 2, FILE_PAGE);
    assert_int_equal(pages_after_look((struct resident){.hugetlb_bytes = 2 * PAGE}), 2);
}

static void a_mapping_that_was_seen_whole_is_left_alone_until_pages_are_removed(void **state)
{
    (void)state;
    map_shared(10, 4);
    stage_pages(ROOT, 10, 4, FILE_PAGE);
    ram_mappings_look_at(&gauge.files, mappings(), ROOT, 10 * PAGE, 3 * PAGE);
    assert_int_equal(pages_with_resident(3), 4);
    assert_int_equal(pages_with_resident(4), 4);
    assert_int_equal(staged(ROOT, "pagemap")->readings, 2);
    tell(range(TRAP_PUNCH, 10, 1), 0);
    assert_int_equal(pages_with_resident(4), 4);
}

static void a_file_that_can_be_asked_for_its_size_needs_no_page_map(void **state)
{
    (void)state;
    int fd = memfd_create("", 0);
    tell((struct trap){TRAP_MAP_SHARED, .fd = fd, {4 * MIB}}, (int64_t)MIB);
    assert_int_equal(fallocate(fd, 0, 0, (off_t)(4 * MIB)), 0);
    staged(ROOT, "pagemap");
    assert_int_equal(ram_mappings_look_at(&gauge.files, mappings(), ROOT, MIB, PAGE), 4 * MIB);
    assert_int_equal(staged(ROOT, "pagemap")->readings, 0);
    assert_int_equal(ftruncate(fd, (off_t)(2 * MIB)), 0);
    tell((struct trap){TRAP_PUNCH, 3 * MIB, 2 * MIB}, 0);
    assert_int_equal(gauge.files.bytes, 2 * MIB);
    close(fd);
}

static void mappings_that_cannot_be_read_put_the_figure_in_doubt_if_the_process_lives(void **state)
{
    (void)state;
    for (int which = 0; which < 8; which++) {
        bool lives = which & 1, has_pages = which & 2, is_stale = which & 4;
        start_again();
        if (lives)
            stage_private(ROOT, MIB);
        if (is_stale)
            mappings()->is_stale = true;
        else
            map_shared(10, 4);
        ram_mappings_look(&gauge.files, mappings(), ROOT,
                          &(struct resident){.shared_bytes = has_pages * PAGE});
        assert_int_equal(gauge.files.is_incomplete, lives && has_pages);
        assert_int_equal(mappings()->is_stale, is_stale);
        assert_int_equal(ram_mappings_renew(&gauge.files, mappings(), ROOT), !is_stale);
    }
}

static void a_mapping_too_long_to_search_puts_the_figure_in_doubt(void **state)
{
    (void)state;
    map_shared(1, 256 * GIB / PAGE + 1);
    ram_mappings_look_at(&gauge.files, mappings(), ROOT, PAGE, 256 * GIB);
    assert_false(gauge.files.is_incomplete);
    ram_mappings_look_at(&gauge.files, mappings(), ROOT, PAGE, UINT64_MAX);
    assert_true(gauge.files.is_incomplete);
}

static void a_doubt_outlasts_the_process_that_raised_it(void **state)
{
    (void)state;
    gauge.files.is_incomplete = true;
    map_shared(10, 4);
    mappings()->is_stale = true;
    ram_mappings_look(&gauge.files, mappings(), ROOT, &(struct resident){.shared_bytes = PAGE});
    assert_true(gauge.files.is_incomplete);
}

static void a_device_is_ram_by_the_type_of_its_mount(void **state)
{
    (void)state;
    const struct {
        const char *type;
        unsigned major;
        bool is_ram;
    } mounts[] = {{"tmpfs", 0, true},     {"ramfs", 0, true},   {"hugetlbfs", 0, true},
                  {"devtmpfs", 0, false}, {"tmpfs2", 0, false}, {"overlay", 0, false},
                  {"tmpfs", 10, false}};
    const unsigned first = 900000; /* the machine has none so high */
    struct ram_devices *devices = &gauge.files.devices;
    int fd = restage(ROOT, "mountinfo");
    dprintf(fd, "cut - short\n1 1 0:%u / /\n", first);
    for (unsigned i = 0; i < LENGTH(mounts); i++)
        dprintf(fd, "2 1 %u:%u / /a:b rw shared:1 - %s tmpfs rw\n", mounts[i].major, first + i,
                mounts[i].type);
    for (unsigned i = 0; i < LENGTH(mounts); i++)
        assert_int_equal(ram_devices_include(devices, ROOT, makedev(0, first + i)),
                         mounts[i].is_ram);
    unsigned readings = staged(ROOT, "mountinfo")->readings;
    assert_true(ram_devices_include(devices, ROOT, RAM));
    assert_false(ram_devices_include(devices, ROOT, makedev(8, 1)));
    assert_false(ram_devices_include(devices, ROOT, makedev(0, first + 3)));
    assert_int_equal(staged(ROOT, "mountinfo")->readings, readings);
}

static void a_mount_that_a_task_does_not_list_is_sought_among_ours(void **state)
{
    (void)state;
    struct staged_file *ours = staged(OTHER, "mountinfo");
    ours->path = (struct short_text){"/proc/self/mountinfo"};
    dprintf(ours->fd, "2 1 0:900000 / /jail rw - tmpfs none rw\n");
    assert_true(ram_devices_include(&gauge.files.devices, ROOT, makedev(0, 900000)));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        STAGED(closes_are_needed_once_a_file_may_be_without_a_name),
        STAGED(a_call_on_unknown_files_releases_something_only_if_there_are_some),
        STAGED(only_a_family_is_unsettled_by_more_than_forks),
        STAGED(a_call_is_followed_to_its_end_only_if_that_may_change_a_file),
        STAGED(lazy_freeing_locking_and_resizing_a_pipe_are_remembered),
        STAGED(replacing_shared_pages_with_new_ones_calls_for_a_reading),
        STAGED(an_exit_releases_what_no_other_process_keeps),
        STAGED(a_range_that_is_long_or_hidden_may_release_all_of_its_length),
        STAGED(a_range_may_release_every_file_that_is_mapped_in_it),
        STAGED(asking_for_the_break_does_not_move_it),
        STAGED(a_detach_unmaps_the_whole_segment),
        STAGED(a_call_on_a_descriptor_matters_only_if_that_is_of_a_ram_file),
        STAGED(a_resized_file_counts_at_once_and_a_closed_one_ends_at_once),
        STAGED(a_file_that_has_ended_is_not_released_again),
        STAGED(the_device_of_a_memfd_is_ram_until_something_is_unmounted),
        STAGED(an_open_in_a_hidden_process_puts_the_figure_in_doubt),
        STAGED(a_mapping_of_an_unknown_descriptor_is_sought_in_proc),
        STAGED(descriptor_0_is_a_file_like_any_other),
        STAGED(the_end_of_a_call_changes_only_what_the_call_did),
        STAGED(a_range_that_is_being_unmapped_keeps_the_list_stale),
        STAGED(a_renewed_list_has_each_region_once_and_keeps_what_was_seen),
        STAGED(resident_pages_that_no_mapping_explains_renew_the_list_once),
        STAGED(pages_are_sought_only_when_there_may_be_new_ones),
        STAGED(huge_pages_are_sought_though_the_kernel_counts_them_apart),
        STAGED(a_mapping_that_was_seen_whole_is_left_alone_until_pages_are_removed),
        STAGED(a_file_that_can_be_asked_for_its_size_needs_no_page_map),
        STAGED(mappings_that_cannot_be_read_put_the_figure_in_doubt_if_the_process_lives),
        STAGED(a_mapping_too_long_to_search_puts_the_figure_in_doubt),
        STAGED(a_doubt_outlasts_the_process_that_raised_it),
        STAGED(a_device_is_ram_by_the_type_of_its_mount),
        STAGED(a_mount_that_a_task_does_not_list_is_sought_among_ours),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
