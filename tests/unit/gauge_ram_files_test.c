/* Real memfds, tmpfs files and SysV segments of this process, from their making to their end. */
#include "unit.h"

#include "base/file.h"
#include "footprint/ram_files.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/shm.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <sys/vfs.h>
#include <unistd.h>

#define PAGE ((uint64_t)getpagesize())

enum {
    DESCRIPTOR_LIMIT = 512
};

static struct ram_files files;
static struct path folder;
static int descriptors_before;

static int open_descriptors(void)
{
    int count = 0;
    for (int fd = 0; fd < DESCRIPTOR_LIMIT; fd++)
        count += fcntl(fd, F_GETFD) >= 0;
    return count;
}

static int set_up(void **state)
{
    (void)state;
    heap_restart();
    descriptors_before = open_descriptors();
    files = ram_files_new();
    files.started = (struct timespec){0}; /* or a file that is made within the tick is old */
    return 0;
}

static int tear_down(void **state)
{
    (void)state;
    if (*folder.text)
        file_remove_tree(folder.text);
    *folder.text = '\0';
    ram_files_free(&files);
    assert_int_equal(heap_counts()->live_bytes, 0);
    assert_int_equal(open_descriptors(), descriptors_before);
    return 0;
}

static struct path path_to(const char *name)
{
    struct statfs system;
    if (statfs("/dev/shm", &system) != 0 || system.f_type != TMPFS_MAGIC) {
        print_message("/dev/shm is no tmpfs\n");
        skip();
    }
    if (!*folder.text) {
        folder = path_of("/dev/shm/mapbench-test-XXXXXX");
        assert_non_null(mkdtemp(folder.text));
    }
    return path_of("%s/%s", folder.text, name);
}

static int open_named(const char *name, int flags)
{
    int fd = open(path_to(name).text, flags | O_CREAT, 0600);
    assert_true(fd >= 0);
    return fd;
}

static int sized(int fd, uint64_t pages)
{
    assert_int_equal(ftruncate(fd, (off_t)(pages * PAGE)), 0);
    assert_int_equal(fallocate(fd, 0, 0, (off_t)(pages * PAGE)), 0);
    return fd;
}

static struct descriptor described(int fd)
{
    struct descriptor descriptor;
    assert_true(descriptor_read_own(fd, &descriptor));
    return descriptor;
}

static struct file_key adopt(int fd)
{
    struct file_key key;
    assert_true(ram_files_adopt(&files, getpid(), fd, &key));
    assert_true(key.device == described(fd).device && key.inode == described(fd).inode);
    return key;
}

static int adopted(int fd)
{
    adopt(fd);
    return fd;
}

static void offer(int fd)
{
    struct descriptor descriptor = described(fd);
    ram_files_offer(&files, getpid(), &descriptor);
}

static uint64_t pages_now(void)
{
    ram_files_measure(&files);
    return files.bytes / PAGE;
}

/* Apart from that of the events, and the test's own. */
static int handles_beside(int own)
{
    ram_files_settle(&files);
    return open_descriptors() - descriptors_before - (files.events >= 0) - own;
}

static void make_all_files_old(void)
{
    files.started.tv_sec = time(NULL) + 100000;
}

static void only_regular_files_in_ram_that_are_not_ours_count(void **state)
{
    (void)state;
    int named = open_named("file", O_RDWR);
    const int fds[] = {named,
                       memfd_create("", 0),
                       memfd_create("", 0),
                       open(folder.text, O_RDONLY),
                       open("/proc/version", O_RDONLY),
                       -1};
    ram_files_exclude(&files, fds[2]);
    ram_files_exclude(&files, -1);
    for (size_t i = 0; i < LENGTH(fds); i++) {
        struct file_key key;
        assert_int_equal(ram_files_has_descriptor(&files, getpid(), fds[i]), i < 2);
        assert_int_equal(ram_files_adopt(&files, getpid(), fds[i], &key), i < 2);
    }
    offer(sized(fds[2], 1));
    assert_int_equal(pages_now(), 0);
    ram_files_measure_one(&files, (struct file_key){0});
    assert_int_equal(ram_files_bytes_of(&files, (struct file_key){0}), 0);
    for (size_t i = 0; i < LENGTH(fds); i++)
        file_close(fds[i]);
}

static void the_run_starts_when_the_files_are_set_up(void **state)
{
    (void)state;
    struct timespec before, after;
    ram_files_free(&files);
    clock_gettime(CLOCK_REALTIME, &before);
    files = ram_files_new();
    clock_gettime(CLOCK_REALTIME, &after);
    assert_in_range(files.started.tv_sec, before.tv_sec, after.tv_sec);
}

static void a_file_counts_whole_unless_it_has_a_name_from_before_the_start(void **state)
{
    (void)state;
    const struct {
        struct timespec born;
        bool is_nameless, counts;
    } cases[] = {{{10, 5}, false, true},  {{10, 6}, false, true}, {{11, 0}, false, true},
                 {{10, 4}, false, false}, {{9, 9}, false, false}, {{9, 9}, true, true}};
    files.started = (struct timespec){10, 5};
    for (size_t i = 0; i < LENGTH(cases); i++) {
        int fd = sized(open_named("file", O_RDWR), 3);
        if (cases[i].is_nameless)
            unlink(path_to("file").text);
        struct descriptor descriptor = described(fd);
        descriptor.born = cases[i].born;
        ram_files_offer(&files, getpid(), &descriptor);
        assert_int_equal(files.bytes, cases[i].counts ? 3 * PAGE : 0);
        close(fd);
        unlink(path_to("file").text);
        assert_int_equal(pages_now(), 0);
    }
}

static void a_file_that_is_found_counts_only_if_the_task_can_fill_it_or_end_it(void **state)
{
    (void)state;
    int fd = open_named("file", O_RDONLY);
    close(sized(open_named("file", O_RDWR), 2));
    offer(fd);
    assert_int_equal(files.files.count, 0);
    unlink(path_to("file").text);
    offer(fd);
    assert_int_equal(pages_now(), 2);
    close(fd);
}

static void an_old_file_counts_by_what_it_has_gained_since_it_was_smallest(void **state)
{
    (void)state;
    make_all_files_old();
    int fd = adopted(sized(open_named("file", O_RDWR), 5));
    close(sized(fd, 7));
    assert_int_equal(pages_now(), 2);
    fd = adopted(open_named("file", O_RDWR));
    assert_int_equal(pages_now(), 2);
    sized(fd, 1);
    assert_int_equal(pages_now(), 0);
    sized(fd, 4);
    assert_int_equal(pages_now(), 3);
    close(fd);
}

static void a_handle_is_kept_until_the_writer_closes_or_else_a_reader(void **state)
{
    (void)state;
    int writer = adopted(open_named("file", O_WRONLY));
    close(adopted(open_named("file", O_RDONLY)));
    assert_int_equal(handles_beside(1), 1);
    close(sized(writer, 2));
    assert_int_equal(handles_beside(0), 0);
    assert_true(files.bytes == 2 * PAGE && !files.changing.count);

    int reader = adopted(open_named("file", O_RDONLY));
    assert_int_equal(handles_beside(1), 1);
    close(reader);
    assert_int_equal(handles_beside(0), 0);
}

static void an_earlier_close_does_not_end_a_later_opening(void **state)
{
    (void)state;
    close(adopted(open_named("file", O_RDWR)));
    int fd = adopted(open_named("file", O_RDWR));
    assert_int_equal(handles_beside(1), 1);
    close(fd);
}

static void no_handle_keeps_a_file_alive_that_loses_its_name(void **state)
{
    (void)state;
    int fd = adopted(open_named("file", O_RDWR));
    assert_int_equal(fchmod(fd, 0640), 0);
    assert_true(handles_beside(1) == 1 && !files.nameless_files);
    unlink(path_to("file").text);
    assert_true(handles_beside(1) == 0 && files.nameless_files == 1);
    sized(fd, 3);
    assert_int_equal(pages_now(), 3);
    close(fd);
    ram_files_settle(&files);
    assert_false(files.bytes || files.nameless_files || files.files.count || files.by_watch.count ||
                 files.changing.count);
}

static void a_closed_file_is_measured_by_its_path_once_after_each_change(void **state)
{
    (void)state;
    int fd = open_named("file", O_RDWR);
    struct file_key key = adopt(fd);
    close(fd);
    assert_int_equal(pages_now(), 0);
    close(sized(open_named("file", O_RDWR), 3));
    ram_files_settle(&files);
    assert_int_equal(files.changing.count, 1);
    assert_int_equal(pages_now(), 3);
    assert_false(files.changing.count || files.wants_descriptors);
    ram_files_measure_one(&files, key);
    assert_int_equal(files.bytes, 3 * PAGE);
    close(sized(open_named("file", O_RDWR), 4));
    unlink(path_to("file").text);
    ram_files_settle(&files);
    assert_false(files.bytes || files.changing.count || files.largest_ended.bytes);
}

static int disturbed_lookups;

/* It takes the place of the C library's, and fails as the kernel does while mounts change. */
long disturbed_syscall(long number, ...) __asm__("syscall");

long disturbed_syscall(long number, ...)
{
    long words[6];
    va_list given;
    va_start(given, number);
    for (size_t i = 0; i < LENGTH(words); i++)
        words[i] = va_arg(given, long);
    va_end(given);
    if (number == SYS_openat2 && disturbed_lookups) {
        disturbed_lookups--;
        errno = EAGAIN;
        return -1;
    }
    return ((long (*)(long, ...))dlsym(RTLD_NEXT, "syscall"))(number, words[0], words[1], words[2],
                                                              words[3], words[4], words[5]);
}

static void a_mount_elsewhere_on_the_machine_does_not_lose_a_file(void **state)
{
    (void)state;
    close(adopted(open_named("file", O_RDWR)));
    ram_files_settle(&files);
    close(sized(open_named("file", O_RDWR), 3));
    disturbed_lookups = 20;
    assert_true(pages_now() == 3 && !files.wants_descriptors);
    assert_int_equal(disturbed_lookups, 0);
}

static void a_file_that_has_moved_is_missed_unless_a_descriptor_of_it_is_found(void **state)
{
    (void)state;
    close(adopted(open_named("file", O_RDWR)));
    assert_int_equal(pages_now(), 0);
    assert_int_equal(rename(path_to("file").text, path_to("moved").text), 0);
    close(sized(open_named("file", O_RDWR), 9)); /* another takes its place */
    int fd = sized(open_named("moved", O_RDWR), 2);
    assert_true(pages_now() == 0 && files.wants_descriptors);
    offer(fd);
    ram_files_end_search(&files);
    assert_true(files.bytes == 2 * PAGE && !files.wants_descriptors && !files.is_incomplete);

    close(fd);
    assert_int_equal(pages_now(), 2);
    assert_int_equal(rename(path_to("moved").text, path_to("file").text), 0);
    assert_int_equal(symlink("file", path_to("moved").text), 0); /* it could lead anywhere */
    close(sized(open_named("file", O_RDWR), 3));
    assert_int_equal(pages_now(), 2);
    ram_files_end_search(&files);
    assert_true(files.is_incomplete);
}

static void a_lost_file_is_missed_whatever_else_changes_unless_it_has_ended(void **state)
{
    (void)state;
    const char *const names[] = {"before", "file", "after"};
    for (int has_ended = true; has_ended >= false; has_ended--) {
        for (size_t i = 0; i < LENGTH(names); i++)
            close(adopted(open_named(names[i], O_RDWR)));
        ram_files_settle(&files);
        for (size_t i = 0; i < LENGTH(names); i++)
            close(sized(open_named(names[i], O_RDWR), 1));
        assert_int_equal(rename(path_to("file").text, path_to("moved").text), 0);
        assert_true(pages_now() == 2 && files.wants_descriptors);
        if (has_ended)
            unlink(path_to("moved").text);
        ram_files_end_search(&files);
        assert_int_equal(files.is_incomplete, !has_ended);
        unlink(path_to("before").text), unlink(path_to("after").text);
    }
    assert_true(pages_now() == 0 && files.is_incomplete);
}

static void a_nameless_file_keeps_its_size_while_its_descriptor_is_unknown(void **state)
{
    (void)state;
    int fd = adopted(sized(memfd_create("", 0), 2)), copy = dup(fd),
        other = sized(memfd_create("", 0), 9);
    assert_true(pages_now() == 2 && !files.wants_descriptors);
    assert_int_equal(dup2(other, fd), fd);
    sized(copy, 3);
    assert_true(pages_now() == 2 && files.wants_descriptors);
    ram_files_end_search(&files);
    assert_false(files.is_incomplete);
    offer(copy);
    assert_int_equal(files.bytes, 3 * PAGE);
    sized(copy, 4);
    assert_true(pages_now() == 4 && !files.wants_descriptors);
    close(fd), close(copy), close(other);
}

static void the_largest_nameless_file_that_ended_is_noted(void **state)
{
    (void)state;
    const uint64_t pages[] = {2, 5, 3};
    for (size_t i = 0; i < LENGTH(pages); i++)
        close(adopted(sized(memfd_create("", 0), pages[i])));
    assert_int_equal(pages_now(), 0);
    assert_true(files.largest_ended.bytes == 5 * PAGE && files.largest_ended.holder == getpid());
}

static void a_mapped_file_is_measured_after_its_close_until_its_last_mapping_goes(void **state)
{
    (void)state;
    int fd = memfd_create("", 0);
    struct file_key key = adopt(fd);
    assert_true(ram_files_need_pages(&files, key));
    ram_files_map(&files, key);
    ram_files_map(&files, key);
    assert_false(ram_files_need_pages(&files, key));
    close(sized(adopted(fd), 3));
    ram_files_unmap(&files, key);
    assert_true(pages_now() == 3 && handles_beside(0) == 1);
    assert_false(ram_files_need_pages(&files, key));
    ram_files_unmap(&files, key);
    assert_true(pages_now() == 0 && handles_beside(0) == 0);
}

static void a_file_that_ends_while_we_take_it_for_mapped_counts_until_it_is_unmapped(void **state)
{
    (void)state;
    int fd = sized(memfd_create("", 0), 2), copy = dup(fd);
    struct file_key key = adopt(fd);
    close(fd);
    ram_files_map(&files, key);
    close(copy);
    assert_true(pages_now() == 2 && !files.by_watch.count);
    ram_files_unmap(&files, key);
    assert_int_equal(files.files.count, 0);
}

static void a_file_without_a_handle_outlasts_its_mappings_while_it_is_open(void **state)
{
    (void)state;
    int fd = sized(memfd_create("", 0), 2), copy = dup(fd);
    struct file_key key = adopt(fd);
    close(fd);
    ram_files_map(&files, key);
    ram_files_unmap(&files, key);
    assert_int_equal(pages_now(), 2);
    close(copy);
    assert_int_equal(pages_now(), 0);
}

static void a_mapped_file_gets_a_handle_when_its_descriptor_is_found(void **state)
{
    (void)state;
    int fd = memfd_create("", 0), copy = dup(fd);
    struct file_key key = adopt(fd);
    close(fd);
    ram_files_map(&files, key);
    assert_int_equal(handles_beside(1), 0);
    offer(copy);
    assert_int_equal(handles_beside(1), 1);
    close(copy);
}

static void the_seen_pages_of_an_old_file_count_until_it_shrinks_or_is_unmapped(void **state)
{
    (void)state;
    make_all_files_old();
    int fd = sized(open_named("file", O_RDWR), 8);
    struct file_key key = adopt(fd);
    ram_files_map(&files, key);
    assert_true(ram_files_need_pages(&files, key));
    for (uint64_t page = 0; page < 3; page++)
        ram_files_see_page(&files, key, page);
    sized(fd, 10);
    assert_true(pages_now() == 3 && !files.removals);
    sized(fd, 9);
    assert_true(pages_now() == 1 && files.removals == 1);
    sized(fd, 8);
    assert_true(pages_now() == 0 && files.removals == 1);
    ram_files_see_page(&files, key, 0);
    ram_files_unmap(&files, key);
    assert_true(files.bytes == 0 && files.removals == 2);
    close(fd);
}

static void more_changes_than_one_read_holds_are_all_taken_in(void **state)
{
    (void)state;
    const int count = 300;
    for (int i = 0; i < count; i++)
        close(adopted(open_named(path_of("%d", i).text, O_RDWR)));
    assert_int_equal(pages_now(), 0);
    for (int i = 0; i < count; i++)
        close(sized(open_named(path_of("%d", i).text, O_RDWR), 1));
    assert_int_equal(pages_now(), count);
    assert_false(files.is_incomplete);
}

static void events_that_were_lost_put_the_figure_in_doubt(void **state)
{
    (void)state;
    char text[32] = "";
    file_read_path("/proc/sys/fs/inotify/max_queued_events", text, sizeof text - 1);
    long most = strtol(text, NULL, 10);
    if (!most || most > 100000) {
        print_message("inotify's queue is too long to fill\n");
        skip();
    }
    close(adopted(open_named("a", O_RDWR)));
    close(adopted(open_named("b", O_RDWR)));
    ram_files_settle(&files);
    const int fds[] = {open_named("a", O_RDWR), open_named("b", O_RDWR)};
    for (long i = 0; i <= most; i++) /* in turn, or the kernel would merge them */
        assert_int_equal(pwrite(fds[i % 2], "", 1, 0), 1);
    close(fds[0]), close(fds[1]);
    ram_files_settle(&files);
    assert_true(files.is_incomplete);
}

static void a_file_that_cannot_be_watched_puts_the_figure_in_doubt(void **state)
{
    (void)state;
    files.events = open("/dev/null", O_RDONLY);
    close(adopted(sized(memfd_create("", 0), 1)));
    assert_true(files.is_incomplete && !files.files.count);
}

static void a_descriptor_that_was_closed_meanwhile_is_no_reason_for_doubt(void **state)
{
    (void)state;
    int fd = sized(memfd_create("", 0), 1);
    struct descriptor descriptor = described(fd);
    close(fd);
    ram_files_offer(&files, getpid(), &descriptor);
    assert_false(files.is_incomplete || files.files.count);
}

static void a_mapped_file_outlasts_a_descriptor_that_was_closed_meanwhile(void **state)
{
    (void)state;
    int fd = memfd_create("", 0);
    struct descriptor closed = described(fd);
    struct file_key key = {closed.device, closed.inode};
    ram_files_map(&files, key);
    ram_files_see_page(&files, key, 0);
    close(fd);
    ram_files_offer(&files, getpid(), &closed);
    assert_int_equal(pages_now(), 1);
}

static void a_watched_file_keeps_its_count_if_we_run_out_of_descriptors(void **state)
{
    (void)state;
    close(adopted(sized(open_named("file", O_RDWR), 2)));
    ram_files_settle(&files);
    int fd = open_named("file", O_RDWR);
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){0, DESCRIPTOR_LIMIT});
    adopt(fd);
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){DESCRIPTOR_LIMIT, DESCRIPTOR_LIMIT});
    close(fd);
    assert_true(files.is_incomplete && pages_now() == 2);
}

static void handles_leave_64_descriptors_for_everything_else(void **state)
{
    (void)state;
    const int last = DESCRIPTOR_LIMIT - 64;
    int first = adopted(open_named("a", O_RDWR)), second = open_named("b", O_RDWR),
        third = open_named("c", O_RDWR), fillers[DESCRIPTOR_LIMIT], count = 0;
    do
        fillers[count] = dup(first);
    while (fillers[count++] < last - 1);
    adopt(second);
    assert_false(files.is_incomplete);
    adopt(third);
    assert_true(files.is_incomplete && files.files.count == 2);
    while (count)
        close(fillers[--count]);
    close(first), close(second), close(third);
}

static struct file_key key_of(const char *name, uint64_t device, uint64_t inode,
                              const struct file_key *earlier)
{
    struct region region = {.device = device, .inode = inode};
    struct file_key key;
    text_format(region.name, sizeof region.name, "%s", name);
    return ram_files_key_of(&files, getpid(), &region, earlier, &key) ? key : (struct file_key){0};
}

static bool is_same(struct file_key a, struct file_key b)
{
    return a.device == b.device && a.inode == b.inode;
}

static void a_region_is_of_a_ram_file_by_its_device_or_the_kernels_own_name_for_it(void **state)
{
    (void)state;
    const uint64_t ram = files.devices.internal, unmounted = makedev(0, 900000);
    const struct file_key none = {0}, huge = {unmounted, 7};
    assert_true(is_same(key_of("/dev/zero", ram, 7, NULL), (struct file_key){ram, 7}));
    assert_true(is_same(key_of("/anon_hugepage (deleted)", unmounted, 7, NULL), huge));
    assert_true(is_same(key_of("/memfd:a (deleted)", unmounted, 7, NULL), huge));
    assert_true(is_same(key_of("/file", unmounted, 7, NULL), none));
    assert_true(is_same(key_of("/memfd:a", makedev(8, 1), 7, NULL), none));
    assert_true(is_same(key_of("/memfd:a", 0, 7, NULL), none));
    int fd = memfd_create("", 0);
    ram_files_exclude(&files, fd);
    assert_true(is_same(key_of("/memfd:", ram, described(fd).inode, NULL), none));
    close(fd);
}

static void a_region_keeps_its_key_only_if_that_was_invented_or_is_of_the_same_segment(void **state)
{
    (void)state;
    const uint64_t ram = files.devices.internal;
    const struct file_key invented = ram_files_invent_key(&files), plain = {ram, 7},
                          segment = key_of("/SYSV00", makedev(0, 900000), 7, NULL),
                          foreign = {segment.device + 1, 7}; /* of another IPC namespace */
    assert_true(segment.inode == 7 && (uint32_t)segment.device == proc_namespace(getpid(), "ipc"));
    assert_true(is_same(key_of("/dev/zero", ram, 7, &invented), invented));
    assert_true(is_same(key_of("/dev/zero", ram, 7, &segment), plain));
    assert_true(is_same(key_of("/SYSV00", ram, 7, &plain), segment));
    assert_true(is_same(key_of("/SYSV00", ram, 7, &foreign), foreign));
    assert_true(is_same(key_of("/SYSV00", ram, 8, &foreign), (struct file_key){segment.device, 8}));
}

static bool outlasts_its_mapping(struct file_key key)
{
    ram_files_map(&files, key);
    ram_files_see_page(&files, key, 0);
    ram_files_unmap(&files, key);
    bool at_once = files.bytes;
    return pages_now() || at_once;
}

static void a_segment_outlasts_its_mappings_if_the_tree_made_it_and_has_not_removed_it(void **state)
{
    (void)state;
    struct shmid_ds status;
    int id = shmget(IPC_PRIVATE, PAGE, 0600);
    void *start = shmat(id, NULL, 0);
    assert_int_equal(shmctl(id, IPC_STAT, &status), 0);
    struct file_key key = key_of("/SYSV00", files.devices.internal, (uint64_t)id, NULL);
    files.started.tv_sec = status.shm_ctime + 2;
    bool if_old = outlasts_its_mapping(key);
    files.started.tv_sec--; /* the kernel's clock may lag */
    bool if_foreign = outlasts_its_mapping((struct file_key){key.device + 1, key.inode});
    bool if_new = outlasts_its_mapping(key) && files.bytes;
    shmctl(id, IPC_RMID, NULL);
    ram_files_map(&files, key);
    uint64_t while_mapped = pages_now();
    ram_files_unmap(&files, key);
    bool if_removed = outlasts_its_mapping(key);
    shmdt(start);
    assert_true(if_new && while_mapped == 1);
    assert_false(if_old || if_foreign || if_removed);
}

int main(void)
{
    if (setrlimit(RLIMIT_NOFILE, &(struct rlimit){DESCRIPTOR_LIMIT, DESCRIPTOR_LIMIT}) != 0)
        return 1;
#define WITH_NO_FILES(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)
    const struct CMUnitTest tests[] = {
        WITH_NO_FILES(only_regular_files_in_ram_that_are_not_ours_count),
        WITH_NO_FILES(the_run_starts_when_the_files_are_set_up),
        WITH_NO_FILES(a_file_counts_whole_unless_it_has_a_name_from_before_the_start),
        WITH_NO_FILES(a_file_that_is_found_counts_only_if_the_task_can_fill_it_or_end_it),
        WITH_NO_FILES(an_old_file_counts_by_what_it_has_gained_since_it_was_smallest),
        WITH_NO_FILES(a_handle_is_kept_until_the_writer_closes_or_else_a_reader),
        WITH_NO_FILES(an_earlier_close_does_not_end_a_later_opening),
        WITH_NO_FILES(no_handle_keeps_a_file_alive_that_loses_its_name),
        WITH_NO_FILES(a_closed_file_is_measured_by_its_path_once_after_each_change),
        WITH_NO_FILES(a_mount_elsewhere_on_the_machine_does_not_lose_a_file),
        WITH_NO_FILES(a_file_that_has_moved_is_missed_unless_a_descriptor_of_it_is_found),
        WITH_NO_FILES(a_lost_file_is_missed_whatever_else_changes_unless_it_has_ended),
        WITH_NO_FILES(a_nameless_file_keeps_its_size_while_its_descriptor_is_unknown),
        WITH_NO_FILES(the_largest_nameless_file_that_ended_is_noted),
        WITH_NO_FILES(a_mapped_file_is_measured_after_its_close_until_its_last_mapping_goes),
        WITH_NO_FILES(a_file_that_ends_while_we_take_it_for_mapped_counts_until_it_is_unmapped),
        WITH_NO_FILES(a_file_without_a_handle_outlasts_its_mappings_while_it_is_open),
        WITH_NO_FILES(a_mapped_file_gets_a_handle_when_its_descriptor_is_found),
        WITH_NO_FILES(the_seen_pages_of_an_old_file_count_until_it_shrinks_or_is_unmapped),
        WITH_NO_FILES(more_changes_than_one_read_holds_are_all_taken_in),
        WITH_NO_FILES(events_that_were_lost_put_the_figure_in_doubt),
        WITH_NO_FILES(a_file_that_cannot_be_watched_puts_the_figure_in_doubt),
        WITH_NO_FILES(a_descriptor_that_was_closed_meanwhile_is_no_reason_for_doubt),
        WITH_NO_FILES(a_mapped_file_outlasts_a_descriptor_that_was_closed_meanwhile),
        WITH_NO_FILES(a_watched_file_keeps_its_count_if_we_run_out_of_descriptors),
        WITH_NO_FILES(handles_leave_64_descriptors_for_everything_else),
        WITH_NO_FILES(a_region_is_of_a_ram_file_by_its_device_or_the_kernels_own_name_for_it),
        WITH_NO_FILES(a_region_keeps_its_key_only_if_that_was_invented_or_is_of_the_same_segment),
        WITH_NO_FILES(a_segment_outlasts_its_mappings_if_the_tree_made_it_and_has_not_removed_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
