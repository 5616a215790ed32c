/* The gauge on this very process, which makes each call itself and so knows what it gives back. */
#include "unit.h"

#include "base/clock.h"
#include "base/file.h"
#include "footprint/calls.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/netlink.h>
#include <math.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/shm.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

static struct usage usage;
static struct tree tree;
static struct footprint_record record;
static struct gauge gauge;
static uint64_t page;
static int program;

static struct member *self(void)
{
    return tree_find(&tree, getpid());
}

static int set_up(void **state)
{
    (void)state;
    tree = tree_new(&usage);
    record = (struct footprint_record){0};
    gauge_init(&gauge, &tree, &record);
    gauge_note_birth(&gauge, NULL, tree_add(&tree, getpid(), NULL, false));
    /* Any of these may lie in a tmpfs. */
    const int own[] = {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO, program};
    for (size_t i = 0; i < LENGTH(own); i++)
        ram_files_exclude(&gauge.files, own[i]);
    return 0;
}

static int tear_down(void **state)
{
    (void)state;
    gauge_free(&gauge);
    tree_free(&tree);
    usage_free(&usage);
    footprint_record_free(&record);
    return 0;
}

static char *map(uint64_t pages, int flags, int fd)
{
    char *start = mmap(NULL, pages * page, PROT_READ | PROT_WRITE, flags, fd, 0);
    assert_ptr_not_equal(start, MAP_FAILED);
    madvise(start, pages * page, MADV_NOHUGEPAGE);
    return start;
}

static void append(int fd, uint64_t pages)
{
    char *zeros = calloc(pages, page);
    assert_int_equal(write(fd, zeros, pages * page), pages * page);
    free(zeros);
}

static struct levels release_of(struct trap trap)
{
    trap = call_resolve(&gauge, self(), getpid(), trap);
    return call_release(&gauge, self(), getpid(), &trap);
}

static void tell(struct trap trap, int64_t result)
{
    trap = call_resolve(&gauge, self(), getpid(), trap);
    call_release(&gauge, self(), getpid(), &trap);
    if (call_note_start(&gauge, self(), &trap))
        call_note_end(&gauge, self(), getpid(), &trap, result);
}

static int opened(int fd)
{
    assert_true(fd >= 0);
    tell((struct trap){TRAP_OPEN}, fd);
    return fd;
}

static struct trap unmapping(const char *start, uint64_t pages)
{
    return (struct trap){TRAP_UNMAP, (uintptr_t)start, pages * page, .ends_mapping = true};
}

static uint64_t pages_of_files(void)
{
    return gauge_read(&gauge, true).footprint.parts[PART_SHMEM] / page;
}

static void an_unmapping_releases_only_what_is_resident(void **state)
{
    (void)state;
    char *start = map(8, MAP_PRIVATE | MAP_ANONYMOUS, -1);
    start[0] = start[5 * page] = start[7 * page] = 1;
    struct levels release = release_of(unmapping(start, 7));
    assert_true(release.footprint == 2 * page && release.proportional == 2 * page);
    assert_int_equal(release_of(unmapping(start, GIB / page)).footprint, GIB);
    munmap(start, 8 * page);

    start = mmap(NULL, page, PROT_READ, MAP_PRIVATE | MAP_POPULATE, program, 0);
    release = release_of(unmapping(start, 1));
    assert_true(!release.footprint && release.proportional == page);
    tell((struct trap){.locks_pages = true}, 0);
    assert_int_equal(release_of(unmapping(start, 1)).footprint, page);
    munmap(start, page);
}

static void only_a_lower_break_is_an_unmapping(void **state)
{
    (void)state;
    const uint64_t breaks[] = {10 * page, 12 * page, 9 * page}, dropped[] = {0, 0, 3 * page};
    for (size_t i = 0; i < LENGTH(breaks); i++) {
        struct trap trap =
            call_resolve(&gauge, self(), getpid(), (struct trap){TRAP_SET_BREAK, breaks[i]});
        assert_true(trap.start == breaks[i] && trap.length == dropped[i]);
        assert_int_equal(trap_unmaps(&trap), dropped[i] > 0);
    }
}

static void a_memfd_counts_until_its_last_descriptor_goes(void **state)
{
    (void)state;
    const struct trap unlinking = {TRAP_UNLINK}, truncating = {TRAP_OPEN, .truncates = true};
    assert_true(!release_of(unlinking).footprint && !release_of(truncating).footprint);
    assert_false(call_needs_closes(&gauge, &unlinking));
    int fd = opened(memfd_create("", 0));
    append(fd, 6);
    assert_int_equal(pages_of_files(), 6);
    assert_true(release_of(unlinking).footprint && release_of(truncating).footprint);
    assert_int_equal(release_of((struct trap){TRAP_OPEN}).footprint, 0);
    assert_true(call_needs_closes(&gauge, &(struct trap){TRAP_FORK}));
    assert_int_equal(release_of((struct trap){TRAP_CLOSE, .fd = fd}).footprint, 6 * page);
    assert_int_equal(release_of((struct trap){TRAP_RESIZE, .fd = fd}).proportional, 6 * page);

    int copy = dup(fd);
    close(fd);
    assert_int_equal(ftruncate(copy, (off_t)(4 * page)), 0);
    assert_int_equal(pages_of_files(), 4);
    close(copy);
    assert_int_equal(pages_of_files(), 0);
    assert_false(call_needs_closes(&gauge, &(struct trap){TRAP_FORK}));
    assert_false(record.has_unread_file || record.has_unseen_close);
}

static void a_large_file_that_ends_unseen_puts_the_peak_in_doubt(void **state)
{
    (void)state;
    for (int is_trapped = true; is_trapped >= false; is_trapped--) {
        self()->closes = is_trapped ? CLOSES_TRAPPED : CLOSES_UNTRAPPABLE;
        int fd = opened(memfd_create("", 0));
        append(fd, 4 * MIB / page);
        assert_int_equal(pages_of_files(), 4 * MIB / page);
        close(fd);
        gauge_tick(&gauge, true);
        assert_int_equal(record.has_unseen_close, !is_trapped);
        assert_int_equal(gauge.files.bytes, 0);
    }
}

static void a_named_file_counts_by_what_was_added_until_it_is_removed(void **state)
{
    (void)state;
    char path[] = "/dev/shm/mapbench-test-XXXXXX";
    int fd = mkstemp(path);
    append(fd, 5);
    close(fd);
    gauge.files.started.tv_sec += 100; /* so that it is from before */
    fd = opened(open(path, O_RDONLY));
    assert_int_equal(gauge.files.changing.count, 0);
    close(fd);

    fd = opened(open(path, O_WRONLY | O_APPEND));
    append(fd, 3);
    assert_int_equal(release_of((struct trap){TRAP_CLOSE, .fd = fd}).footprint, 0);
    assert_int_equal(release_of((struct trap){TRAP_RESIZE, .fd = fd}).footprint, 3 * page);
    close(fd);
    assert_int_equal(pages_of_files(), 3);
    assert_int_equal(gauge.files.changing.count, 0);

    fd = open(path, O_WRONLY | O_APPEND); /* as by a descriptor that was passed in */
    append(fd, 2);
    close(fd);
    assert_int_equal(pages_of_files(), 5);
    assert_int_equal(truncate(path, (off_t)(2 * page)), 0);
    assert_int_equal(pages_of_files(), 0);
    fd = opened(open(path, O_WRONLY | O_APPEND));
    append(fd, 1);
    unlink(path);
    assert_int_equal(pages_of_files(), 1);
    close(fd);
    assert_int_equal(pages_of_files(), 0);
    assert_false(record.has_unread_file);
}

static void a_closed_file_that_moves_and_grows_is_missed_aloud(void **state)
{
    (void)state;
    char path[] = "/dev/shm/mapbench-test-XXXXXX";
    close(opened(mkstemp(path)));
    assert_int_equal(pages_of_files(), 0);
    struct path moved = path_of("%s-moved", path);
    assert_int_equal(rename(path, moved.text), 0);
    int fd = open(moved.text, O_WRONLY);
    append(fd, 2);
    close(fd);
    pages_of_files();
    unlink(moved.text);
    assert_true(record.has_unread_file);
}

static void shared_pages_outlast_their_page_table_entries(void **state)
{
    (void)state;
    char *start = map(8, MAP_SHARED | MAP_ANONYMOUS, -1);
    tell((struct trap){TRAP_MAP_SHARED, .fd = -1, {8 * page}}, (intptr_t)start);
    memset(start, 1, 4 * page);
    assert_int_equal(release_of(unmapping(start, 4)).footprint, 4 * page);
    madvise(start, 4 * page, MADV_DONTNEED);
    assert_int_equal(pages_of_files(), 4);

    tell((struct trap){TRAP_PUNCH, (uintptr_t)start, page}, madvise(start, page, MADV_REMOVE));
    assert_int_equal(pages_of_files(), 3);
    tell(unmapping(start, 8), -1); /* it fails */
    assert_true(gauge_process(&gauge, self())->files.is_stale);
    tell(unmapping(start, 8), 0);
    munmap(start, 8 * page);
    assert_int_equal(pages_of_files(), 0);
}

static void windows_on_an_old_file_count_each_page_once(void **state)
{
    (void)state;
    char path[] = "/dev/shm/mapbench-test-XXXXXX";
    int fd = mkstemp(path);
    append(fd, 16);
    gauge.files.started.tv_sec += 100;
    const uint64_t firsts[] = {0, 8, 10}, pages[] = {4, 8, 10};
    char *windows[LENGTH(firsts)];
    uint64_t counted[LENGTH(firsts)];
    for (size_t i = 0; i < LENGTH(firsts); i++) {
        windows[i] = mmap(NULL, 4 * page, PROT_READ, MAP_SHARED | MAP_POPULATE, fd,
                          (off_t)(firsts[i] * page));
        tell((struct trap){TRAP_MAP_SHARED, .fd = fd, {4 * page, firsts[i] * page}},
             (intptr_t)windows[i]);
        counted[i] = release_of(unmapping(windows[i], 4)).footprint / page;
    }
    unlink(path), close(fd);
    assert_memory_equal(counted, pages, sizeof pages);
    for (size_t i = 0; i < LENGTH(firsts); i++)
        munmap(windows[i], 4 * page);
}

static void a_mapping_that_moves_keeps_its_pages(void **state)
{
    (void)state;
    char *start = map(4, MAP_SHARED | MAP_ANONYMOUS, -1);
    char *place = map(4, MAP_PRIVATE | MAP_ANONYMOUS, -1);
    int zeros = open("/dev/zero", O_RDWR);
    tell((struct trap){TRAP_MAP_SHARED, .fd = zeros, {4 * page}}, (intptr_t)start);
    memset(start, 1, 4 * page);
    release_of(unmapping(start, 4));
    tell((struct trap){TRAP_REMAP, .mapping = {4 * page, 0, (uintptr_t)start, 4 * page}},
         (intptr_t)mremap(start, 4 * page, 4 * page, MREMAP_MAYMOVE | MREMAP_FIXED, place));
    assert_int_equal(release_of(unmapping(start, 4)).footprint, 0);
    assert_int_equal(release_of(unmapping(place, 1)).footprint, 4 * page);
    munmap(place, 4 * page), close(zeros);
}

static void a_locked_page_of_a_file_counts_once(void **state)
{
    (void)state;
    int fd = open("/bin/sh", O_RDONLY);
    const uint64_t firsts[] = {0, 1, 5};
    char *windows[LENGTH(firsts)];
    for (size_t i = 0; i < LENGTH(firsts); i++)
        windows[i] = mmap(NULL, 2 * page, PROT_READ, MAP_PRIVATE | MAP_LOCKED, fd,
                          (off_t)(firsts[i] * page));
    const struct footprint read = gauge_read(&gauge, true).footprint;
    assert_int_equal(read.parts[PART_LOCKED], 5 * page);
    assert_int_equal(record.most_needed_bytes - footprint_total(&read),
                     self()->resident.file_bytes - 5 * page);
    for (size_t i = 0; i < LENGTH(firsts); i++)
        munmap(windows[i], 2 * page);
    assert_int_equal(gauge_read(&gauge, true).footprint.parts[PART_LOCKED], 0);
    close(fd);
}

static void a_segment_counts_until_it_is_removed(void **state)
{
    (void)state;
    int id = shmget(IPC_PRIVATE, 8 * page, 0600);
    char *start = shmat(id, NULL, 0);
    tell((struct trap){TRAP_ATTACH}, (intptr_t)start);
    memset(start, 1, 8 * page);
    tell((struct trap){TRAP_DETACH, (uintptr_t)start}, 0);
    shmdt(start);
    uint64_t detached = pages_of_files();
    shmctl(id, IPC_RMID, NULL);
    assert_int_equal(detached, 8);
    assert_int_equal(pages_of_files(), 0);
}

static pid_t fork_and_stop(void)
{
    pid_t pid = fork();
    if (!pid)
        _exit(raise(SIGSTOP));
    waitpid(pid, NULL, WUNTRACED);
    return pid;
}

static void a_child_shares_until_it_ends(void **state)
{
    (void)state;
    const struct trap leaving = {TRAP_EXIT}, large = {TRAP_UNMAP, page, GIB},
                      small = {TRAP_UNMAP, page, page};
    char *start = map(16 * MIB / page, MAP_PRIVATE | MAP_ANONYMOUS, -1);
    memset(start, 1, 16 * MIB);
    assert_true(gauge_read(&gauge, true).footprint.parts[PART_PRIVATE] >= 16 * MIB);
    assert_true(call_unsettles(&gauge, self(), &(struct trap){TRAP_FORK}));
    assert_false(call_unsettles(&gauge, self(), &leaving));
    pid_t pid = fork_and_stop();
    struct member *child = tree_add(&tree, pid, self(), false);
    gauge_note_birth(&gauge, self(), child);
    record.most_needed_bytes = 0;
    struct reading both = gauge_read(&gauge, true);
    struct levels release = call_release(&gauge, child, pid, &leaving);
    kill(pid, SIGKILL);
    waitpid(pid, NULL, 0);
    assert_true(both.footprint.parts[PART_INHERITED] >= 16 * MIB);
    assert_int_equal(record.most_needed_bytes - footprint_total(&both.footprint),
                     MAX(self()->resident.file_bytes, child->resident.file_bytes));
    assert_in_range(release.footprint, 1, 8 * MIB);
    assert_true(call_unsettles(&gauge, child, &leaving) && call_unsettles(&gauge, child, &large));
    assert_false(call_unsettles(&gauge, child, &small));
    assert_int_equal(record.roles.count, 2);
    assert_string_equal(record.roles.items[0].kind, "parent");
    assert_string_equal(record.roles.items[1].kind, "worker");
    assert_true(record.roles.items[1].inherited_bytes >= 8 * MIB);

    gauge_note_departure(&gauge, child);
    tree_remove(&tree, child);
    assert_int_equal(gauge_read(&gauge, true).footprint.parts[PART_INHERITED], 0);
    assert_true(release_of(leaving).footprint >= 16 * MIB);
    munmap(start, 16 * MIB);
}

static void workers_add_up_in_one_role(void **state)
{
    (void)state;
    pid_t pids[3];
    for (size_t i = 0; i < LENGTH(pids); i++) {
        pids[i] = fork_and_stop();
        struct member *child = tree_add(&tree, pids[i], self(), false);
        gauge_note_birth(&gauge, self(), child);
    }
    const struct footprint all = gauge_read(&gauge, true).footprint;
    for (size_t i = 0; i < LENGTH(pids); i++)
        kill(pids[i], SIGKILL), waitpid(pids[i], NULL, 0);
    const struct role *parent = &record.roles.items[0], *workers = &record.roles.items[1];
    assert_true(record.roles.count == 2 && workers->processes == LENGTH(pids));
    assert_int_equal(parent->inherited_bytes + workers->inherited_bytes, all.parts[PART_INHERITED]);
    assert_int_equal(parent->page_table_bytes + workers->page_table_bytes,
                     all.parts[PART_PAGE_TABLES]);
    assert_int_equal(parent->private_bytes + workers->private_bytes,
                     all.parts[PART_PRIVATE] + all.parts[PART_SWAP] + 4 * gauge_stack_bytes());
}

static void a_role_has_two_words_of_a_title(void **state)
{
    (void)state;
    text_format(program_invocation_name, strlen(program_invocation_name), "a: b c d");
    gauge_read(&gauge, true);
    assert_string_equal(record.roles.items->name, "a: b c");
}

static void full_queues_call_for_a_reading(void **state)
{
    (void)state;
    static const char data[1 << 16];
    int ends[64][2];
    for (size_t i = 0; i < LENGTH(ends); i++)
        assert_int_equal(pipe2(ends[i], O_NONBLOCK), 0);
    gauge_read(&gauge, true);
    for (size_t i = 0; i < LENGTH(ends); i++)
        assert_true(write(ends[i][1], data, sizeof data) > 0);
    gauge.queued_bytes = 0; /* whatever our own output came to */
    gauge.next_sample = INFINITY;
    assert_false(gauge_queues_need_reading(&gauge));
    assert_true(gauge_read(&gauge, false).footprint.parts[PART_KERNEL] < MIB);
    double before = gauge.next_sample = clock_seconds();
    assert_true(gauge_queues_need_reading(&gauge));
    assert_true(gauge.next_sample >= before + 0.02);
    assert_true(gauge_read(&gauge, false).footprint.parts[PART_KERNEL] >= 4 * MIB);
    assert_true(release_of((struct trap){TRAP_DROP_FILES}).footprint >= 4 * MIB);
    gauge.meter.peaks.footprint += 64 * MIB;
    gauge.meter.peaks.proportional += 64 * MIB;
    gauge.next_sample = 0;
    assert_false(gauge_queues_need_reading(&gauge));
    for (size_t i = 0; i < LENGTH(ends); i++)
        close(ends[i][0]), close(ends[i][1]);
    assert_true(gauge_read(&gauge, false).footprint.parts[PART_KERNEL] < MIB);
}

static void queues_that_matter_are_sampled_again_for_a_ceiling(void **state)
{
    (void)state;
    gauge_read(&gauge, true);
    gauge.meter.peaks.footprint = GIB; /* its slack covers our own output */
    for (int is_due = false; is_due <= true; is_due++) {
        gauge.queued_bytes = GIB;
        gauge.next_early_sample = is_due ? 0 : INFINITY;
        meter_needs_reading(&gauge.meter, UNKNOWN_LEVELS);
        assert_int_equal(gauge.queued_bytes < GIB, is_due);
    }
    gauge.queued_bytes = 1;
    gauge.next_early_sample = 0;
    meter_needs_reading(&gauge.meter, UNKNOWN_LEVELS);
    assert_int_equal(gauge.queued_bytes, 1);
}

static void empty_queues_call_for_no_reading(void **state)
{
    (void)state;
    gauge.meter.peaks.footprint = GIB; /* its slack covers our own output */
    assert_false(gauge_queues_need_reading(&gauge));
    assert_true(meter_needs_reading(&gauge.meter, UNKNOWN_LEVELS));
}

static void the_most_sockets_that_could_not_be_read_are_recorded(void **state)
{
    (void)state;
    gauge.queues.own_network++;
    gauge_read(&gauge, true);
    uint64_t inherited = record.most_unread_sockets;
    int fd = socket(AF_NETLINK, SOCK_DGRAM, NETLINK_ROUTE); /* a kind that is never listed */
    gauge_read(&gauge, true);
    close(fd);
    gauge_read(&gauge, true);
    assert_int_equal(record.most_unread_sockets, inherited + 1);
}

static void a_file_that_came_without_a_trap_is_found_by_a_thorough_reading(void **state)
{
    (void)state;
    int fd = memfd_create("", 0);
    append(fd, 3);
    assert_int_equal(gauge_read(&gauge, false).footprint.parts[PART_SHMEM], 0);
    assert_int_equal(pages_of_files(), 3);
    close(fd);
}

static void a_file_whose_descriptor_has_moved_is_found_by_any_reading(void **state)
{
    (void)state;
    int fd = opened(memfd_create("", 0)), copy = dup(fd);
    close(fd);
    append(copy, 3);
    assert_int_equal(gauge_read(&gauge, false).footprint.parts[PART_SHMEM], 3 * page);
    assert_false(gauge.files.wants_descriptors);
    close(copy);
}

static void descriptors_are_sought_through_a_live_thread(void **state)
{
    (void)state;
    const pid_t gone = 5000000; /* the kernel gives no process such a number */
    gauge_note_departure(&gauge, self());
    tree_remove(&tree, self());
    struct member *member = tree_add(&tree, gone, NULL, false);
    member->live_thread = getpid();
    gauge_note_birth(&gauge, NULL, member);
    int fd = memfd_create("", 0);
    append(fd, 3);
    assert_int_equal(pages_of_files(), 3);
    assert_non_null(table_find(&gauge.queues.holders, &gone));
    int copy = dup(fd);
    close(fd);
    append(copy, 1);
    assert_int_equal(pages_of_files(), 4);
    close(copy);
}

int main(void)
{
    page = (uint64_t)getpagesize();
    program = open("/proc/self/exe", O_RDONLY);
#define ON_A_NEW_GAUGE(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)
    const struct CMUnitTest tests[] = {
        ON_A_NEW_GAUGE(an_unmapping_releases_only_what_is_resident),
        ON_A_NEW_GAUGE(only_a_lower_break_is_an_unmapping),
        ON_A_NEW_GAUGE(a_memfd_counts_until_its_last_descriptor_goes),
        ON_A_NEW_GAUGE(a_large_file_that_ends_unseen_puts_the_peak_in_doubt),
        ON_A_NEW_GAUGE(a_named_file_counts_by_what_was_added_until_it_is_removed),
        ON_A_NEW_GAUGE(a_closed_file_that_moves_and_grows_is_missed_aloud),
        ON_A_NEW_GAUGE(shared_pages_outlast_their_page_table_entries),
        ON_A_NEW_GAUGE(windows_on_an_old_file_count_each_page_once),
        ON_A_NEW_GAUGE(a_mapping_that_moves_keeps_its_pages),
        ON_A_NEW_GAUGE(a_locked_page_of_a_file_counts_once),
        ON_A_NEW_GAUGE(a_segment_counts_until_it_is_removed),
        ON_A_NEW_GAUGE(a_child_shares_until_it_ends),
        ON_A_NEW_GAUGE(workers_add_up_in_one_role),
        ON_A_NEW_GAUGE(a_role_has_two_words_of_a_title),
        ON_A_NEW_GAUGE(full_queues_call_for_a_reading),
        ON_A_NEW_GAUGE(queues_that_matter_are_sampled_again_for_a_ceiling),
        ON_A_NEW_GAUGE(empty_queues_call_for_no_reading),
        ON_A_NEW_GAUGE(the_most_sockets_that_could_not_be_read_are_recorded),
        ON_A_NEW_GAUGE(a_file_that_came_without_a_trap_is_found_by_a_thorough_reading),
        ON_A_NEW_GAUGE(a_file_whose_descriptor_has_moved_is_found_by_any_reading),
        ON_A_NEW_GAUGE(descriptors_are_sought_through_a_live_thread),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
