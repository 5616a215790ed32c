/* What is read from /proc: of real processes where the test can know the answer, else from texts.
 */
#include "unit.h"

#include "process/arguments.h"
#include "process/descriptors.h"
#include "process/image.h"
#include "process/pagemap.h"
#include "stopped_child.h"
#include "written_proc.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/auxv.h>
#include <sys/personality.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/statvfs.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <sys/xattr.h>

#define write_bytes(name, literal) \
    write_file(proc_path(IMAGINED, name).text, literal, sizeof(literal) - 1)

static void each_counter_comes_from_its_own_line(void **state)
{
    (void)state;
    struct resident found;
    write_proc(IMAGINED, "status",
               "Name:\tfifteen letters\nState:\tD (disk sleep)\nTgid:\t21\nPid:\t22\nPPid:\t23\n"
               "Uid:\t24\t25\t26\t27\nGid:\t28\nNSpid:\t22\t30\t31\nNSpgid:\t32\nVmPeak:\t99 kB\n"
               "VmLck:\t1 kB\nVmPin:\t98 kB\nVmHWM:\t2 kB\nVmRSS:\t97 kB\nRssAnon:\t3 kB\n"
               "RssFile:\t4 kB\nRssShmem:\t5 kB\nVmPTE:\t6 kB\nVmSwap:\t7 kB\n"
               "HugetlbPages:\t8 kB\nTHP_enabled:\t1\nThreads:\t9\nSeccomp:\t2\n"
               "Seccomp_filters:\t10\nvoluntary_ctxt_switches:\t11\n"
               "nonvoluntary_ctxt_switches:\t12\n");
    assert_true(proc_resident(IMAGINED, &found));
    assert_string_equal(found.name, "fifteen letters");
    assert_true(found.process == 21 && found.parent == 23 && found.user == 24);
    assert_true(found.locked_bytes == KIB && found.peak_bytes == 2 * KIB);
    assert_true(found.anonymous_bytes == 3 * KIB && found.file_bytes == 4 * KIB);
    assert_true(found.shared_bytes == 5 * KIB && found.page_table_bytes == 6 * KIB);
    assert_true(found.swap_bytes == 7 * KIB && found.hugetlb_bytes == 8 * KIB);
    assert_true(found.threads == 9 && found.has_huge_pages);
    assert_int_equal(proc_own_pid(IMAGINED).pid, 31);
    assert_int_equal(proc_seccomp_filters(IMAGINED), 10);
    assert_int_equal(proc_state(IMAGINED), 'D');
    assert_true(proc_sleeps(IMAGINED, false) == 11 && proc_sleeps(IMAGINED, true) == 0);
    write_proc(IMAGINED, "status", "\nState:\tS (sleeping)\nvoluntary_ctxt_switches:\t11\n");
    assert_int_equal(proc_sleeps(IMAGINED, true), 11);
    assert_false(proc_resident(IMAGINED, &found));
}

static void a_process_that_is_gone_gives_nothing(void **state)
{
    (void)state;
    char text[PATH_MAX] = "old";
    struct pids pids = {0};
    assert_false(proc_resident(IMAGINED, &(struct resident){0}));
    assert_false(proc_walk(IMAGINED, &(struct walked){0}));
    assert_false(proc_stat(IMAGINED, &(struct task_stat){0}));
    assert_false(proc_regions(IMAGINED, false, NULL, NULL));
    assert_false(pagemap_visit(IMAGINED, 0, MIB, NULL, NULL));
    assert_int_equal(image_read(IMAGINED, &(struct image){0}), IMAGE_NONE);
    assert_true(!proc_state(IMAGINED) && !proc_faults(IMAGINED) && !proc_cpu_ns(IMAGINED));
    assert_true(!proc_auxv(IMAGINED, AT_PAGESZ) && !proc_listens(IMAGINED));
    assert_true(proc_own_pid(IMAGINED).pid == IMAGINED && !proc_own_pid(IMAGINED).space);
    proc_children(IMAGINED, &pids);
    proc_program(IMAGINED, text);
    assert_true(!pids.list.count && !*text);
}

static void each_sum_of_a_walk_comes_from_its_own_lines(void **state)
{
    (void)state;
    struct walked found;
    write_proc(IMAGINED, "smaps_rollup",
               "[rollup]\nRss: 99 kB\nPss: 1 kB\nPss_Dirty: 98 kB\nPss_Anon: 2 kB\n"
               "Pss_File: 97 kB\nPss_Shmem: 3 kB\nShared_Clean: 100 kB\nShared_Dirty: 200 kB\n"
               "Private_Clean: 400 kB\nPrivate_Dirty: 800 kB\nAnonymous: 4 kB\nLazyFree: 5 kB\n"
               "Swap: 96 kB\nSwapPss: 6 kB\n");
    assert_true(proc_walk(IMAGINED, &found));
    assert_true(found.proportional.bytes == KIB && found.proportional.anonymous_bytes == 2 * KIB);
    assert_true(found.ram_file_bytes == 3 * KIB && found.anonymous_bytes == 4 * KIB);
    assert_true(found.lazy_bytes == 5 * KIB && found.swap_bytes == 6 * KIB);
    assert_true(found.shared_clean_bytes == 100 * KIB && found.unshared_dirty_bytes == 800 * KIB);
    assert_true(found.unshared_bytes == 1200 * KIB && found.dirty_bytes == 1000 * KIB);
}

static void a_kernel_without_anonymous_shares_is_too_old(void **state)
{
    (void)state;
    assert_true(proc_tells_anonymous_shares());
    write_proc(getpid(), "smaps_rollup", "[rollup]\nRss: 9 kB\nPss: 1 kB\n");
    assert_false(proc_tells_anonymous_shares());
}

static void private_pages_take_a_second_walk_only_if_the_sums_leave_doubt(void **state)
{
    (void)state;
    enum {
        UNSHARED = 5000,
        WALKED = 7
    };
    const struct {
        uint64_t anonymous, on_disk, ram_files, share, private; /* in KiB */
    } known[] = {{100, 0, 0, 0, UNSHARED},
                 {100, 32, 0, 0, UNSHARED - 32},
                 {100, 33, 0, 0, WALKED},
                 {100, 0, 900, 900, UNSHARED - 900},
                 {100, 2, 900, 870, UNSHARED - 872},
                 {100, 3, 900, 870, WALKED},
                 {100, 0, 900, 32, UNSHARED - 32},
                 {100, 0, 900, 33, WALKED},
                 {20000, 100, 0, 0, UNSHARED - 100},
                 {20000, 101, 0, 0, WALKED}};
    write_proc(IMAGINED, "smaps",
               "1000-2000 rw-p 0 00:00 0\nPrivate_Dirty: 3 kB\nAnonymous: 50 kB\nVmFlags: rd \n"
               "2000-3000 rw-p 0 00:00 0\nPrivate_Dirty: 60 kB\nAnonymous: 4 kB\nVmFlags: rd \n");
    for (size_t i = 0; i < LENGTH(known); i++) {
        struct walked walked = {
            .anonymous_bytes = known[i].anonymous * KIB,
            .ram_file_bytes = known[i].share * KIB,
            .unshared_dirty_bytes = UNSHARED * KIB,
            .dirty_bytes = (known[i].anonymous + known[i].on_disk + known[i].ram_files) * KIB};
        struct resident resident = {.shared_bytes = known[i].ram_files * KIB};
        assert_int_equal(proc_private_anonymous(IMAGINED, &walked, &resident),
                         known[i].private * KIB);
    }
}

static void lazily_freed_pages_are_the_clean_anonymous_ones(void **state)
{
    (void)state;
    write_proc(IMAGINED, "smaps",
               "1000-2000 rw-p 0 00:00 0\nRss: 136 kB\nPss: 78 kB\nPss_Dirty: 18 kB\n"
               "Shared_Clean: 96 kB\nShared_Dirty: 20 kB\nPrivate_Dirty: 8 kB\n"
               "LazyFree: 108 kB\nVmFlags: rd \n"
               "2000-3000 r--p 0 08:01 5 /clean\nRss: 900 kB\nPss: 700 kB\nShared_Clean: 400 kB\n"
               "VmFlags: rd \n");
    struct lazy lazy = proc_lazy(IMAGINED);
    assert_int_equal(lazy.private_bytes, 12 * KIB);
    assert_int_equal(lazy.shared_bytes, 96 * KIB);
    assert_int_equal(lazy.share_bytes, 48 * KIB);
}

static void keep_region(const struct region *region, void *next)
{
    *(*(struct region **)next)++ = *region;
}

static void each_member_of_a_region_comes_from_its_own_place(void **state)
{
    (void)state;
    struct region found[4], *next = found;
    write_proc(IMAGINED, "smaps",
               "1a000-2b000 r-xs 0003c000 1f:2e 123      /a b (deleted)\nSize: 99 kB\nRss: 1 kB\n"
               "Pss: 2 kB\nPss_Dirty: 3 kB\nShared_Clean: 10 kB\nShared_Dirty: 20 kB\n"
               "Private_Clean: 98 kB\nPrivate_Dirty: 4 kB\nAnonymous: 5 kB\nLazyFree: 6 kB\n"
               "AnonHugePages: 97 kB\nSwap: 7 kB\nSwapPss: 96 kB\nVmFlags: rd ex \n"
               "2b000-2c000 rw-p 00000000 00:00 0 \nVmFlags: wr \n");
    assert_true(proc_regions(IMAGINED, true, keep_region, &next) && next == found + 2);
    assert_true(found->start == 0x1a000 && found->end == 0x2b000 && found->offset == 0x3c000);
    assert_true(found->device == makedev(0x1f, 0x2e) && found->inode == 123);
    assert_string_equal(found->permissions, "r-xs");
    assert_string_equal(found->name, "/a b (deleted)");
    assert_true(starts_with(found->flags, " rd ex "));
    assert_true(found->resident_bytes == KIB && found->proportional_bytes == 2 * KIB);
    assert_true(found->proportional_dirty_bytes == 3 * KIB && found->shared_bytes == 30 * KIB);
    assert_true(found->unshared_dirty_bytes == 4 * KIB && found->anonymous_bytes == 5 * KIB);
    assert_true(found->lazy_bytes == 6 * KIB && found->swap_bytes == 7 * KIB);
    assert_true(!*found[1].name && !found[1].shared_bytes);

    write_proc(IMAGINED, "maps", "5000-6000 rw-p 00000000 00:00 0 [heap]\n");
    assert_true(proc_regions(IMAGINED, false, keep_region, &next) && next == found + 3);
    assert_string_equal(found[2].name, "[heap]");
    write_proc(IMAGINED, "maps", ""); /* as a zombie's is */
    assert_false(proc_regions(IMAGINED, false, keep_region, &next));
}

/* Each field holds its own number in proc(5), but for one. */
static struct path stat_with(char state, int changed, uint64_t value)
{
    struct path line = path_of("1 (a) (b) %c", state);
    for (int field = 4; field <= 52; field++)
        text_append(line.text, sizeof line.text, " %lu",
                    field == changed ? value : (uint64_t)field);
    return line;
}

static void stat_is_read_past_a_name_with_brackets(void **state)
{
    (void)state;
    struct task_stat found;
    write_proc(IMAGINED, "stat", stat_with('R', 0, 0).text);
    assert_true(proc_stat(IMAGINED, &found));
    assert_string_equal(found.name, "a) (b");
    assert_true(found.state == 'R' && found.parent == 4 && found.flags == 9);
    assert_true(found.started == 22 && found.code_start == 26 && found.environment_end == 51);
    assert_int_equal(proc_faults(IMAGINED), 10 + 12);
    write_proc(IMAGINED, "stat", "1 (cut) ");
    assert_false(proc_stat(IMAGINED, &found));
}

static void an_image_that_changes_during_a_look_is_loading(void **state)
{
    (void)state;
    const int flags = 9, code_start = 26, environment_end = 51,
              changing[] = {flags, code_start, environment_end};
    static struct path later;
    struct image image;
    for (size_t i = 0; i < LENGTH(changing); i++) {
        later = stat_with('R', changing[i], 1000);
        write_proc(IMAGINED, "stat", stat_with('R', 0, 0).text)->next_text = later.text;
        assert_int_equal(image_read(IMAGINED, &image), IMAGE_LOADING);
        assert_int_equal(image.started, 22);
        assert_int_equal(image_read(IMAGINED, &image), IMAGE_LOADED);
    }
    assert_true(same_text(image.name, "a) (b") && !image.code_start); /* it has no program */
    write_proc(IMAGINED, "stat", stat_with('R', code_start, 0).text);
    assert_int_equal(image_read(IMAGINED, &image), IMAGE_LOADING);
    write_proc(IMAGINED, "stat", stat_with('X', 0, 0).text);
    assert_int_equal(image_read(IMAGINED, &image), IMAGE_NONE);
    write_proc(getpid(), "stat", stat_with('R', code_start, 1).text); /* as the kernel hides it */
    assert_true(image_read(getpid(), &image) == IMAGE_LOADED && !image.code_start && !image.inode);
}

static void an_image_is_a_program_at_its_addresses(void **state)
{
    (void)state;
    struct image own;
    struct stat program;
    write_proc(getpid(), "stat", stat_with('R', 0, 0).text);
    assert_int_equal(image_read(getpid(), &own), IMAGE_LOADED);
    assert_int_equal(stat("/proc/self/exe", &program), 0);
    assert_true(own.device == program.st_dev && own.inode == program.st_ino);
    assert_true(own.code_start == 26 && own.environment_end == 51 && own.live_thread == getpid());
    struct image others[] = {own, own, own, own}, renamed = own, hidden = {.name = "a) (b"};
    others[0].device++, others[1].inode++, others[2].code_start++, others[3].environment_end++;
    for (size_t i = 0; i < LENGTH(others); i++)
        assert_false(image_is_same(&own, &others[i]));
    renamed.name[0]++;
    assert_true(image_is_same(&own, &renamed));
    assert_true(image_is_same(&own, &hidden) && image_is_same(&hidden, &own));
}

static void cpu_time_is_that_of_the_process_clock(void **state)
{
    (void)state;
    struct timespec used;
    clockid_t clock;
    pid_t child = stopped_child(NULL);
    kill_unreaped(child);
    assert_int_equal(clock_getcpuclockid(child, &clock), 0);
    clock_gettime(clock, &used);
    uint64_t before = (uint64_t)(used.tv_sec * 1000000000 + used.tv_nsec),
             found = proc_cpu_ns(child);
    clock_gettime(clock, &used);
    assert_in_range(found, before, used.tv_sec * 1000000000 + used.tv_nsec);
    end_child(child);
}

static void a_signal_is_ignored_by_choice_or_by_default(void **state)
{
    (void)state;
    for (int number = 1; number < 32; number++) {
        bool by_default =
            number == SIGCHLD || number == SIGCONT || number == SIGWINCH || number == SIGURG;
        unsigned long bit = 1UL << (number - 1);
        write_proc(IMAGINED, "status", path_of("\nSigIgn:\t%lx\nSigCgt:\t%lx\n", ~bit, ~bit).text);
        assert_int_equal(proc_ignores_signal(IMAGINED, number), by_default);
        write_proc(IMAGINED, "status", path_of("\nSigIgn:\t0\nSigCgt:\t%lx\n", bit).text);
        assert_false(proc_ignores_signal(IMAGINED, number));
        write_proc(IMAGINED, "status", path_of("\nSigIgn:\t%lx\nSigCgt:\t0\n", bit).text);
        assert_true(proc_ignores_signal(IMAGINED, number));
    }
}

static void block_signals(void)
{
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, NULL);
}

static void four_pending_signals_tell_a_process_to_end(void **state)
{
    (void)state;
    const int endings[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT};
    for (size_t i = 0; i < LENGTH(endings); i++) {
        pid_t child = stopped_child(block_signals);
        kill(child, SIGUSR1);
        assert_false(proc_was_told_to_end(child));
        kill(child, endings[i]);
        assert_true(proc_was_told_to_end(child));
        end_child(child);
    }
}

/* What the next two say of any program, as only root could make it true. */
static unsigned long mount_flags;
static bool has_capabilities;

int statvfs(const char *path, struct statvfs *system)
{
    (void)path;
    *system = (struct statvfs){.f_flag = mount_flags};
    return 0;
}

ssize_t getxattr(const char *path, const char *name, void *value, size_t size)
{
    if (same_text(name, "security.capability"))
        return has_capabilities ? 20 : -1;
    return syscall(SYS_getxattr, path, name, value, size);
}

static bool loses_privilege(mode_t mode, uid_t user, gid_t group)
{
    fchmod(write_proc(IMAGINED, "exe", "")->fd, mode | S_IRWXU | S_IXGRP);
    write_proc(IMAGINED, "status", path_of("\nUid:\t7\t%u\nGid:\t7\t%u\n", user, group).text);
    return proc_has_lost_privilege(IMAGINED);
}

static bool tells_lost_privilege(void)
{
    if (!geteuid() && (loses_privilege(S_ISUID, 9, 9) || setegid(65533) || seteuid(65534)))
        return false;
    uid_t user = geteuid();
    gid_t group = getegid();
    return loses_privilege(S_ISUID, user + 1, group) && loses_privilege(S_ISGID, user, group + 1) &&
           !loses_privilege(S_ISUID, user, group + 1) &&
           !loses_privilege(S_ISGID, user + 1, group) && !loses_privilege(0, user + 1, group + 1) &&
           prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
           !loses_privilege(S_ISUID, user + 1, group);
}

static bool tells_lost_capabilities(void)
{
    if (!geteuid() && seteuid(65534) != 0)
        return false;
    write_proc(IMAGINED, "exe", "");
    write_proc(IMAGINED, "status", "\nCapPrm:\t0000000000000000\n");
    has_capabilities = true;
    mount_flags = ST_NOSUID;
    bool is_lost_anyway = !proc_has_lost_privilege(IMAGINED);
    mount_flags = ST_NODEV;
    bool is_lost = proc_has_lost_privilege(IMAGINED);
    write_proc(IMAGINED, "status", "\nCapPrm:\t0000000000002000\n");
    return is_lost_anyway && is_lost && !proc_has_lost_privilege(IMAGINED);
}

static bool can_be_a_user(void)
{
    return geteuid() || (setegid(65533) == 0 && seteuid(65534) == 0);
}

static void need_a_user(void)
{
    if (!holds_in_a_child(can_be_a_user)) {
        print_message("root cannot become another user here\n");
        skip();
    }
}

static void privilege_is_lost_if_a_program_lacks_what_it_would_have_alone(void **state)
{
    (void)state;
    need_a_user();
    if (prctl(PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0)) {
        print_message("no program gains privileges here\n");
        skip();
    }
    assert_true(holds_in_a_child(tells_lost_privilege));
    assert_true(holds_in_a_child(tells_lost_capabilities));
}

static void small_files_are_read_as_the_kernel_writes_them(void **state)
{
    (void)state;
    char title[8];
    write_bytes("cmdline", "one\0two\0");
    proc_title(IMAGINED, title, sizeof title);
    assert_string_equal(title, "one");
    write_bytes("cmdline", "longer than that");
    proc_title(IMAGINED, title, sizeof title);
    assert_string_equal(title, "longer ");
    write_bytes("personality", "00040000\n");
    assert_int_equal(proc_personality(IMAGINED), ADDR_NO_RANDOMIZE);
    write_bytes("exe", "\177ELF\1");
    assert_true(proc_is_32_bit(IMAGINED) && !proc_is_32_bit(getpid()));
    const char counters[] = "drop_slab 3\noom_kill 12\nnuma_hit 5\n";
    write_file("/proc/vmstat", counters, strlen(counters));
    assert_int_equal(proc_oom_kills(), 12);
    const unsigned long vector[] = {AT_BASE, 5, AT_PAGESZ, 6};
    write_file(proc_path(IMAGINED, "auxv").text, vector, sizeof vector);
    assert_true(proc_auxv(IMAGINED, AT_BASE) == 5 && proc_auxv(IMAGINED, AT_PAGESZ) == 6);
    assert_int_equal(proc_auxv(IMAGINED, AT_SECURE), 0);
}

static void a_variable_is_missing_only_from_an_environment_that_can_be_read(void **state)
{
    (void)state;
    assert_true(proc_may_have_variable(IMAGINED, "A", "x"));
    write_bytes("environ", "AB=x\0C=the x\0D=y\0");
    assert_true(proc_may_have_variable(IMAGINED, "C", "x"));
    assert_false(proc_may_have_variable(IMAGINED, "A", "x"));
    assert_false(proc_may_have_variable(IMAGINED, "D", "x"));
}

static void a_fork_shares_namespaces_but_not_memory(void **state)
{
    (void)state;
    struct stat pids, net;
    pid_t child = stopped_child(NULL);
    assert_int_equal(stat("/proc/self/ns/pid", &pids) | stat("/proc/self/ns/net", &net), 0);
    assert_true(proc_own_pid(child).pid == child && proc_own_pid(child).space == pids.st_ino);
    assert_int_equal(proc_namespace(child, "net"), net.st_ino);
    assert_false(proc_share_memory(getpid(), child));
    errno = 0;
    assert_true(proc_share_memory(child, child) || errno == EPERM || errno == ENOSYS);
    end_child(child);
}

static void *fork_and_list(void *children)
{
    struct pids threads = {0};
    pid_t child = fork();
    if (!child)
        _exit(0);
    proc_threads(getpid(), &threads);
    proc_children(getpid(), children);
    bool is_listed = threads.list.count == 2 && threads.list.items[1] == gettid();
    array_free(HEAP_ANALYSIS, &threads.list);
    waitpid(child, NULL, 0);
    return is_listed ? children : NULL;
}

static void the_children_of_every_thread_are_listed(void **state)
{
    (void)state;
    struct pids children = {0};
    pthread_t thread;
    void *listed;
    pid_t first = stopped_child(NULL), second = stopped_child(NULL);
    assert_int_equal(pthread_create(&thread, NULL, fork_and_list, &children), 0);
    pthread_join(thread, &listed);
    end_child(first), end_child(second);
    assert_true(listed && children.list.count == 3);
    assert_true(children.list.items[0] == first && children.list.items[1] == second);
    array_free(HEAP_ANALYSIS, &children.list);
}

static void close_all(void)
{
    for (int fd = 0; fd < 256; fd++)
        close(fd);
}

static void a_process_listens_only_on_a_socket_of_its_own(void **state)
{
    (void)state;
    /* The kernel may skip a line of a table that others change, so this one is written. */
    const char *tables[] = {"net/tcp", "net/tcp6", "net/unix"};
    pid_t stranger = stopped_child(close_all);
    for (size_t i = 0; i < LENGTH(tables); i++) {
        struct stat own;
        bool is_unix = i == 2;
        int fd = socket(is_unix ? AF_UNIX : AF_INET, SOCK_STREAM, 0);
        assert_int_equal(fstat(fd, &own), 0);
        for (int listens = false; listens <= true; listens++) {
            struct path table =
                is_unix ? path_of("Num\n0: 2 0 000%d0000 0001 01 %lu\n1: 2 0 0 1 1 1\n", listens,
                                  own.st_ino)
                        : path_of("sl\n0: 0:0 0:0 %s 0:0 0:0 0 0 0 %lu 1\n1: 0 0 1 0 0 0 0 0 1\n",
                                  listens ? "0A" : "01", own.st_ino);
            write_proc(getpid(), tables[i], table.text);
            write_proc(stranger, tables[i], table.text);
            assert_int_equal(proc_listens(getpid()), listens);
            assert_false(proc_listens(stranger));
        }
        assert_true(proc_is_stream(getpid(), fd));
        close(fd);
    }
    end_child(stranger);
}

static void a_datagram_socket_or_a_file_is_no_stream(void **state)
{
    (void)state;
    int fds[] = {socket(AF_UNIX, SOCK_DGRAM, 0), socket(AF_INET, SOCK_DGRAM, 0),
                 open("/dev/null", O_RDONLY)};
    for (size_t i = 0; i < LENGTH(fds); i++) {
        assert_false(proc_is_stream(getpid(), fds[i]));
        close(fds[i]);
    }
}

static void only_the_first_three_files_of_a_command_line_are_shown(void **state)
{
    (void)state;
    char shown[200];
    const char line[] = "proc/self/stat\0secret\0/dev/null\0/proc/stat\0/proc/stat\0/proc\0"
                        "proc/uptime\0/proc/version\0/proc/loadavg";
    int here = open(".", O_PATH);
    assert_int_equal(chdir("/"), 0);
    write_file(proc_path(getpid(), "cmdline").text, line, sizeof line);
    arguments_describe(getpid(), shown, sizeof shown);
    assert_string_equal(shown, "proc_test /proc/stat proc/uptime /proc/version");

    const char relative[] = "name\0uptime\0/uptime\0/proc/stat";
    assert_int_equal(chdir("/proc"), 0);
    write_file(proc_path(getpid(), "cmdline").text, relative, sizeof relative);
    arguments_describe(getpid(), shown, sizeof shown);
    assert_string_equal(shown, "proc_test uptime /proc/stat");
    assert_int_equal(fchdir(here) | close(here), 0);
}

static void a_descriptor_is_described_as_stat_has_it(void **state)
{
    (void)state;
    struct descriptor own = {0}, found = {0};
    struct statx status;
    int fd = write_proc(IMAGINED, "data", "one page")->fd;
    assert_int_equal(statx(fd, "", AT_EMPTY_PATH, STATX_ALL, &status), 0);
    assert_true(descriptor_read_own(fd, &own) && descriptor_read(getpid(), fd, &found));
    assert_true(found.fd == fd && own.fd == fd && found.mode == status.stx_mode);
    assert_int_equal(found.device, makedev(status.stx_dev_major, status.stx_dev_minor));
    assert_true(found.inode == status.stx_ino && found.bytes == status.stx_blocks * 512);
    assert_int_equal(found.born.tv_sec, status.stx_btime.tv_sec);
    assert_int_equal(found.born.tv_nsec, status.stx_btime.tv_nsec);
    assert_true(found.is_nameless && !found.is_dev_zero && descriptor_is_same(&own, &found));
    own.device++;
    assert_false(descriptor_is_same(&own, &found));
    assert_false(descriptor_read_own(AT_FDCWD, &own) || descriptor_read(getpid(), 1 << 30, &own));
}

static bool reads_descriptor_0(void)
{
    struct descriptor found;
    close(0);
    return open("/dev/null", O_RDONLY) == 0 && descriptor_read_own(0, &found) &&
           descriptor_read(getpid(), 0, &found);
}

static void standard_input_is_a_descriptor_like_any_other(void **state)
{
    (void)state;
    assert_true(holds_in_a_child(reads_descriptor_0));
}

static void dev_zero_is_told_from_other_devices(void **state)
{
    (void)state;
    struct descriptor found;
    int zero = open("/dev/zero", O_RDONLY), null = open("/dev/null", O_WRONLY);
    assert_true(descriptor_read_own(zero, &found) && found.is_dev_zero && !found.is_nameless);
    assert_true(descriptor_read_own(null, &found) && !found.is_dev_zero);
    assert_true(descriptor_is_writable(getpid(), null) && !descriptor_is_writable(getpid(), zero));
    close(zero), close(null);
    assert_false(descriptor_is_writable(getpid(), null));
}

static void a_handle_is_refused_once_the_descriptor_is_of_another_file(void **state)
{
    (void)state;
    struct descriptor first;
    int fd = write_proc(IMAGINED, "first", "")->fd;
    assert_true(descriptor_read_own(fd, &first));
    int handle = descriptor_open_handle(getpid(), &first);
    assert_true(handle >= 0 && fcntl(handle, F_GETFL) & O_PATH);
    assert_int_equal(fcntl(handle, F_GETFD), FD_CLOEXEC);
    dup2(write_proc(IMAGINED, "second", "")->fd, fd);
    close(handle);
    errno = 0;
    assert_true(descriptor_open_handle(getpid(), &first) == -1 && errno == ENOENT);
    assert_int_equal(fcntl(handle, F_GETFD), -1);
}

static void keep_only_12_and_34(void)
{
    close_all();
    int fd = open("/dev/null", O_RDONLY);
    dup2(fd, 12), dup2(fd, 34), close(fd);
}

static void list_descriptor(const struct descriptor *descriptor, void *list)
{
    if (descriptor->fd < 256)
        text_append(list, sizeof(struct path), " %d", descriptor->fd);
}

static void each_descriptor_is_visited_once(void **state)
{
    (void)state;
    struct path list = {""};
    pid_t child = stopped_child(keep_only_12_and_34);
    descriptors_visit(child, list_descriptor, list.text);
    assert_string_equal(list.text, " 12 34");
    assert_true(descriptors_can_be_read(child) && descriptors_can_be_read(IMAGINED));
    end_child(child);
}

static bool cannot_read_an_undumpable_child(void)
{
    prctl(PR_SET_DUMPABLE, 0);
    pid_t child = stopped_child(NULL);
    bool is_hidden = can_be_a_user() && !descriptors_can_be_read(child);
    end_child(child);
    return is_hidden;
}

static void a_process_that_is_not_dumpable_hides_its_descriptors(void **state)
{
    (void)state;
    need_a_user();
    assert_true(holds_in_a_child(cannot_read_an_undumpable_child));
}

static bool limit_is(rlim_t soft)
{
    struct rlimit limit;
    return getrlimit(RLIMIT_NOFILE, &limit) == 0 && limit.rlim_cur == soft && limit.rlim_max == 200;
}

static bool raises_and_restores_the_limit(void)
{
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){100, 200});
    descriptors_restore_limit();
    bool is_raised = limit_is(100) && descriptors_raise_limit() == 200 && limit_is(200);
    descriptors_raise_limit();
    descriptors_restore_limit();
    return is_raised && limit_is(100);
}

static void the_limit_on_descriptors_goes_back_to_the_one_first_given(void **state)
{
    (void)state;
    assert_true(holds_in_a_child(raises_and_restores_the_limit));
}

static void list_page(uint64_t position, uint64_t entry, void *list)
{
    text_append(list, sizeof(struct path), " %lu=%lu", position, entry & 0xff);
}

static void resident_and_swapped_pages_are_visited_by_position(void **state)
{
    (void)state;
    const uint64_t page = (uint64_t)getpagesize();
    uint64_t entries[700] = {
        [9] = PAGE_IS_RESIDENT | 1,   [10] = PAGE_IS_RESIDENT | 2, [11] = PAGE_IS_OF_FILE | 3,
        [300] = PAGE_IS_RESIDENT | 4, [522] = PAGE_IS_SWAPPED | 5, [523] = PAGE_IS_RESIDENT | 6,
        [524] = PAGE_IS_RESIDENT | 7};
    struct path list = {""};
    struct pagemap pagemap;
    write_file(proc_path(IMAGINED, "pagemap").text, entries, sizeof entries);
    assert_true(pagemap_visit(IMAGINED, 10 * page, 513 * page + 1, list_page, list.text));
    assert_string_equal(list.text, " 0=2 290=4 512=5 513=6");
    list.text[0] = '\0';
    pagemap_visit(IMAGINED, 9 * page, 513 * page, list_page, list.text);
    assert_string_equal(list.text, " 0=1 1=2 291=4");
    assert_true(pagemap_open(&pagemap, IMAGINED));
    for (uint64_t i = 0; i < 1024; i++)
        assert_int_equal(pagemap_entry(&pagemap, i), i < LENGTH(entries) ? entries[i] : 0);
    assert_int_equal(pagemap_entry(&pagemap, 9), entries[9]);
    pagemap_close(&pagemap);
    assert_int_equal(fcntl(pagemap.fd, F_GETFD), -1);
}

static void a_page_is_private_once_it_is_written(void **state)
{
    (void)state;
    const size_t page = (size_t)getpagesize();
    const int usable = PROT_READ | PROT_WRITE;
    volatile char *own = mmap(NULL, 3 * page, usable, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0),
                  *shared = mmap(NULL, page, usable, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    struct pagemap pagemap;
    madvise((void *)own, 3 * page, MADV_NOHUGEPAGE);
    own[0] = *shared = own[page];
    assert_true(pagemap_open(&pagemap, getpid()));
    uint64_t first = (uintptr_t)own / page, written = pagemap_entry(&pagemap, first),
             zero = pagemap_entry(&pagemap, first + 1), absent = pagemap_entry(&pagemap, first + 2);
    assert_true(pagemap_is_anonymous(written) && pagemap_is_private(written));
    assert_true(pagemap_is_anonymous(zero) && !pagemap_is_private(zero));
    assert_false(pagemap_is_anonymous(absent) || pagemap_is_private(absent));
    assert_false(pagemap_is_private(pagemap_entry(&pagemap, (uintptr_t)shared / page)));
    assert_true(pagemap_is_private(1UL << 62)); /* in swap */
    pagemap_close(&pagemap);
}

static void count_descriptor(const struct descriptor *descriptor, void *count)
{
    (void)descriptor;
    ++*(int *)count;
}

static int open_descriptors(void)
{
    int count = 0;
    descriptors_visit(getpid(), count_descriptor, &count);
    return count;
}

static int descriptors_before;

static int count_descriptors(void **state)
{
    (void)state;
    descriptors_before = open_descriptors();
    return 0;
}

static int leaves_none_open(void **state)
{
    forget_written_files(state);
    assert_int_equal(open_descriptors(), descriptors_before);
    return 0;
}

int main(void)
{
#define WITH_WRITTEN_FILES(test) \
    cmocka_unit_test_setup_teardown(test, count_descriptors, leaves_none_open)
    const struct CMUnitTest tests[] = {
        WITH_WRITTEN_FILES(each_counter_comes_from_its_own_line),
        WITH_WRITTEN_FILES(a_process_that_is_gone_gives_nothing),
        WITH_WRITTEN_FILES(each_sum_of_a_walk_comes_from_its_own_lines),
        WITH_WRITTEN_FILES(a_kernel_without_anonymous_shares_is_too_old),
        WITH_WRITTEN_FILES(private_pages_take_a_second_walk_only_if_the_sums_leave_doubt),
        WITH_WRITTEN_FILES(lazily_freed_pages_are_the_clean_anonymous_ones),
        WITH_WRITTEN_FILES(each_member_of_a_region_comes_from_its_own_place),
        WITH_WRITTEN_FILES(stat_is_read_past_a_name_with_brackets),
        WITH_WRITTEN_FILES(an_image_that_changes_during_a_look_is_loading),
        WITH_WRITTEN_FILES(an_image_is_a_program_at_its_addresses),
        WITH_WRITTEN_FILES(cpu_time_is_that_of_the_process_clock),
        WITH_WRITTEN_FILES(a_signal_is_ignored_by_choice_or_by_default),
        WITH_WRITTEN_FILES(four_pending_signals_tell_a_process_to_end),
        WITH_WRITTEN_FILES(privilege_is_lost_if_a_program_lacks_what_it_would_have_alone),
        WITH_WRITTEN_FILES(small_files_are_read_as_the_kernel_writes_them),
        WITH_WRITTEN_FILES(a_variable_is_missing_only_from_an_environment_that_can_be_read),
        WITH_WRITTEN_FILES(a_fork_shares_namespaces_but_not_memory),
        WITH_WRITTEN_FILES(the_children_of_every_thread_are_listed),
        WITH_WRITTEN_FILES(a_process_listens_only_on_a_socket_of_its_own),
        WITH_WRITTEN_FILES(a_datagram_socket_or_a_file_is_no_stream),
        WITH_WRITTEN_FILES(only_the_first_three_files_of_a_command_line_are_shown),
        WITH_WRITTEN_FILES(a_descriptor_is_described_as_stat_has_it),
        WITH_WRITTEN_FILES(standard_input_is_a_descriptor_like_any_other),
        WITH_WRITTEN_FILES(dev_zero_is_told_from_other_devices),
        WITH_WRITTEN_FILES(a_handle_is_refused_once_the_descriptor_is_of_another_file),
        WITH_WRITTEN_FILES(each_descriptor_is_visited_once),
        WITH_WRITTEN_FILES(a_process_that_is_not_dumpable_hides_its_descriptors),
        WITH_WRITTEN_FILES(the_limit_on_descriptors_goes_back_to_the_one_first_given),
        WITH_WRITTEN_FILES(resident_and_swapped_pages_are_visited_by_position),
        WITH_WRITTEN_FILES(a_page_is_private_once_it_is_written),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
