/* A real child makes each call under the filter. It is killed at its stop, before the call runs. */
#include "unit.h"

#include "base/path.h"
#include "process/traps.h"
#include "stopped_child.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>

/* No process has these, so a call that does run fails. */
enum {
    FD = 1 << 30,
    OTHER_FD,
    AT = 0x1001,
    SIZE = 0x3000,
    OFFSET = 0x5001
};

/* Advice that older headers lack. */
enum {
    POPULATE_READ = 22,
    POPULATE_WRITE,
    DONTNEED_LOCKED
};

enum filter {
    PLAIN,
    WITH_PAGING,
    ONLY_CLOSES,
    FOREIGN /* a program's own, which traps just the one call */
};

struct call {
    long number;
    uint64_t arguments[6];
};

struct expectation {
    struct call call;
    struct trap trap;
};

static bool add_filter(const struct sock_fprog *program)
{
    return prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
           prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, program) == 0;
}

static bool install(enum filter filter, long number)
{
    struct closing_filter closing = traps_closing_filter((uintptr_t)&closing);
    struct sock_filter foreign[] = {BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
                                    BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, (uint32_t)number, 0, 1),
                                    BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_TRACE),
                                    BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)};
    return filter == FOREIGN       ? add_filter(&(struct sock_fprog){LENGTH(foreign), foreign})
           : filter == ONLY_CLOSES ? add_filter(&closing.program)
                                   : traps_install(filter == WITH_PAGING);
}

/* The child at its stop, or 0 if it made none. */
static pid_t stop_at(struct call call, enum filter filter)
{
    const uint64_t *given = call.arguments;
    pid_t child = fork_tied();
    if (!child) {
        if (ptrace(PTRACE_TRACEME, 0, 0, 0) == 0 && raise(SIGSTOP) == 0 &&
            install(filter, call.number))
            syscall(call.number, given[0], given[1], given[2], given[3], given[4], given[5]);
        syscall(SYS_exit_group, 0);
    }
    if (next_status(child) == 0)
        return 0;
    ptrace(PTRACE_SETOPTIONS, child, 0, PTRACE_O_TRACESECCOMP | PTRACE_O_TRACESYSGOOD);
    ptrace(PTRACE_CONT, child, 0, 0);
    return next_status(child) >> 16 == PTRACE_EVENT_SECCOMP ? child : 0;
}

static bool stops(struct call call, enum filter filter)
{
    pid_t child = stop_at(call, filter);
    if (child)
        end_child(child);
    return child;
}

static void need_traps(void)
{
    if (!stops((struct call){SYS_getppid}, FOREIGN)) {
        print_message("ptrace or seccomp is forbidden here\n");
        skip();
    }
}

/* Only the members that mean something for its kind. */
static struct path describe(long number, struct trap trap)
{
    bool has_start = trap_unmaps(&trap) || trap.kind == TRAP_SET_BREAK || trap.kind == TRAP_DETACH;
    bool has_fd =
        trap.kind == TRAP_CLOSE || trap.kind == TRAP_RESIZE || trap.kind == TRAP_MAP_SHARED;
    return path_of("call %ld: kind %d at %lx+%lx fd %d; maps %lx at %lx from %lx+%lx; ends %d "
                   "locks %d pipe %d truncates %d nameless %d memfd %d sandboxes %d; "
                   "paging %d at %lx+%lx fd %d; %s",
                   number, trap.kind, has_start ? trap.start : 0,
                   trap_unmaps(&trap) ? trap.length : 0, has_fd ? trap.fd : 0, trap.mapping.length,
                   trap.mapping.offset, trap.mapping.old_start, trap.mapping.old_length,
                   trap.ends_mapping, trap.locks_pages, trap.resizes_pipe, trap.truncates,
                   trap.opens_nameless, trap.opens_memfd, trap.sandboxes, trap.paging.kind,
                   trap.paging.start, trap.paging.kind ? trap.paging.length : 0, trap.paging.fd,
                   trap.conflict ? trap.conflict : "");
}

static void assert_trap(struct call call, enum filter filter, struct trap expected)
{
    pid_t child = stop_at(call, filter);
    if (!child) {
        /* A container refuses some calls before any tracer hears of them. */
        if (stops(call, FOREIGN))
            fail_msg("call %ld is not trapped", call.number);
        return;
    }
    errno = EINTR; /* as any earlier call may have left it */
    struct path found = describe(call.number, trap_of(child)),
                wanted = describe(call.number, expected);
    end_child(child);
    assert_string_equal(found.text, wanted.text);
}

static void assert_always_trapped(const struct expectation *expected, size_t count)
{
    need_traps();
    for (size_t i = 0; i < count; i++) {
        assert_trap(expected[i].call, PLAIN, expected[i].trap);
        assert_trap(expected[i].call, WITH_PAGING, expected[i].trap);
    }
}

static void a_mapping_tells_what_it_replaces_and_what_it_shares(void **state)
{
    (void)state;
    const struct expectation expected[] = {
        {{SYS_mmap, {AT, SIZE, 0, MAP_PRIVATE | MAP_FIXED, FD, OFFSET}},
         {TRAP_UNMAP, AT, SIZE, .mapping = {SIZE, OFFSET}, .ends_mapping = true}},
        {{SYS_mmap, {AT, SIZE, 0, MAP_SHARED, FD, OFFSET}},
         {TRAP_MAP_SHARED, .fd = FD, .mapping = {SIZE, OFFSET}, .ends_mapping = true}},
        {{SYS_mmap, {AT, SIZE, 0, MAP_SHARED | MAP_FIXED | MAP_ANONYMOUS, FD, OFFSET}},
         {TRAP_MAP_SHARED, AT, SIZE, -1, {SIZE}, .ends_mapping = true}},
        {{SYS_mmap, {AT, SIZE, 0, MAP_PRIVATE | MAP_LOCKED, FD}},
         {TRAP_UNMAP, .mapping = {SIZE}, .ends_mapping = true, .locks_pages = true,
          .paging = {PAGING_FILL_NEW, 0, SIZE}}},
        {{SYS_munmap, {AT, SIZE}}, {TRAP_UNMAP, AT, SIZE, .ends_mapping = true}},
        {{SYS_brk, {AT}}, {TRAP_SET_BREAK, AT}},
        {{SYS_shmat, {UINT64_MAX}}, {TRAP_ATTACH}},
        {{SYS_shmdt, {AT}}, {TRAP_DETACH, AT}}};
    assert_always_trapped(expected, LENGTH(expected));
}

static void a_remap_loses_its_tail_or_whatever_it_lands_on(void **state)
{
    (void)state;
    const struct expectation expected[] = {
        {{SYS_mremap, {AT, 900, 200}},
         {TRAP_REMAP, AT + 200, 700, .mapping = {200, 0, AT, 900},
          .paging = {PAGING_MOVE, AT, 200}}},
        {{SYS_mremap, {AT, 300, 900, MREMAP_MAYMOVE}},
         {TRAP_REMAP, .mapping = {900, 0, AT, 300}, .paging = {PAGING_MOVE, AT, 300}}},
        {{SYS_mremap, {AT, 300, 300, MREMAP_MAYMOVE | MREMAP_DONTUNMAP}},
         {TRAP_REMAP, .mapping = {300, 0, AT, 0}, .paging = {PAGING_MOVE, AT, 300}}},
        {{SYS_mremap, {AT, 300, 300, MREMAP_MAYMOVE | MREMAP_FIXED}},
         {TRAP_REMAP, 0, UINT64_MAX, .mapping = {300, 0, AT, 300},
          .paging = {PAGING_MOVE, AT, 300}}}};
    assert_always_trapped(expected, LENGTH(expected));
}

static void advice_and_locks_tell_what_becomes_of_the_pages(void **state)
{
    (void)state;
    const struct paging fills = {PAGING_FILL, AT, SIZE};
    const struct expectation expected[] = {
        {{SYS_madvise, {AT, SIZE, MADV_DONTNEED}}, {TRAP_UNMAP, AT, SIZE}},
        {{SYS_madvise, {AT, SIZE, DONTNEED_LOCKED}}, {TRAP_UNMAP, AT, SIZE}},
        {{SYS_madvise, {AT, SIZE, MADV_FREE}}, {TRAP_FREE_LAZILY, AT, SIZE}},
        {{SYS_madvise, {AT, SIZE, MADV_REMOVE}}, {TRAP_PUNCH, AT, SIZE}},
        {{SYS_madvise, {AT, SIZE, MADV_PAGEOUT}}, {TRAP_DROP_PAGES}},
        {{SYS_madvise, {AT, SIZE, MADV_WILLNEED}}, {TRAP_NOTHING}},
        {{SYS_madvise, {AT, SIZE, POPULATE_READ}}, {.paging = fills}},
        {{SYS_madvise, {AT, SIZE, POPULATE_WRITE}}, {.paging = fills}},
        {{SYS_process_madvise, {FD}}, {TRAP_DROP_PAGES}},
        {{SYS_io_uring_enter, {FD, 1}}, {TRAP_DROP_PAGES}},
        {{SYS_io_uring_enter, {FD, 256}}, {TRAP_DROP_PAGES}},
        {{SYS_mlock, {AT, SIZE}}, {.locks_pages = true, .paging = fills}},
        {{SYS_mlock2, {AT, SIZE}}, {.locks_pages = true, .paging = fills}},
        {{SYS_mlockall}, {.locks_pages = true, .paging = {PAGING_FILL_ALL}}},
        {{SYS_munlock, {AT, SIZE}}, {TRAP_DROP_PAGES}},
        {{SYS_munlockall}, {TRAP_DROP_PAGES}}};
    assert_always_trapped(expected, LENGTH(expected));
}

static void whatever_may_resize_or_remove_a_file_is_trapped(void **state)
{
    (void)state;
    const struct expectation expected[] = {
        {{SYS_ftruncate, {FD}}, {TRAP_RESIZE, .fd = FD}},
        {{SYS_fallocate, {FD, 0, OFFSET, SIZE}},
         {TRAP_RESIZE, .fd = FD, .paging = {PAGING_FILL_FILE, OFFSET, SIZE, FD}}},
        {{SYS_fallocate, {FD, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0, SIZE}},
         {TRAP_RESIZE, .fd = FD, .paging = {PAGING_NONE, .fd = FD}}},
        {{SYS_fcntl, {FD, F_SETPIPE_SZ}}, {.resizes_pipe = true}},
        {{SYS_truncate}, {TRAP_DROP_FILES}},
        {{SYS_shmctl, {UINT64_MAX}}, {TRAP_DROP_FILES}},
        {{SYS_close_range, {FD, FD}}, {TRAP_DROP_FILES}},
        {{SYS_unlinkat}, {TRAP_UNLINK}},
        {{SYS_renameat}, {TRAP_UNLINK}},
        {{SYS_renameat2}, {TRAP_UNLINK}},
        {{SYS_umount2}, {TRAP_UNMOUNT}},
#ifdef __x86_64__
        {{SYS_unlink}, {TRAP_UNLINK}},
        {{SYS_rename}, {TRAP_UNLINK}},
#endif
    };
    assert_always_trapped(expected, LENGTH(expected));
}

static void an_open_for_writing_tells_whether_it_truncates_or_has_no_name(void **state)
{
    (void)state;
    static const uint64_t truncating = O_WRONLY | O_TRUNC, reading = O_RDONLY;
    const struct expectation expected[] = {
        {{SYS_openat, {FD, 0, O_WRONLY}}, {TRAP_OPEN}},
        {{SYS_openat, {FD, 0, O_RDWR | O_DIRECTORY}}, {TRAP_OPEN}},
        {{SYS_openat, {FD, 0, truncating}}, {TRAP_OPEN, .truncates = true}},
        {{SYS_openat, {FD, 0, O_RDWR | O_TMPFILE}}, {TRAP_OPEN, .opens_nameless = true}},
        {{SYS_openat2, {FD, 0, (uintptr_t)&truncating}}, {TRAP_OPEN, .truncates = true}},
        {{SYS_openat2, {FD, 0, (uintptr_t)&reading}}, {TRAP_NOTHING}},
        {{SYS_memfd_create}, {TRAP_OPEN, .opens_nameless = true, .opens_memfd = true}},
#ifdef __x86_64__
        {{SYS_open, {0, truncating}}, {TRAP_OPEN, .truncates = true}},
        {{SYS_open, {0, O_RDWR}}, {TRAP_OPEN}},
        {{SYS_creat}, {TRAP_OPEN, .truncates = true}},
#endif
    };
    assert_always_trapped(expected, LENGTH(expected));
}

static void a_new_task_either_copies_memory_or_shares_it(void **state)
{
    (void)state;
    static const uint64_t copying = 0, sharing = CLONE_VM;
    const struct expectation expected[] = {
        {{SYS_clone, {CLONE_SIGHAND}}, {TRAP_FORK}},
        {{SYS_clone, {CLONE_VM | CLONE_THREAD}}, {TRAP_SHARE_MEMORY}},
        {{SYS_clone3, {(uintptr_t)&copying}}, {TRAP_FORK}},
        {{SYS_clone3, {(uintptr_t)&sharing}}, {TRAP_SHARE_MEMORY}},
        {{SYS_clone3}, {TRAP_NOTHING}},
        {{SYS_execve}, {TRAP_EXEC}},
        {{SYS_execveat}, {TRAP_EXEC}},
#ifdef __x86_64__
        {{SYS_fork}, {TRAP_FORK}},
#endif
    };
    assert_always_trapped(expected, LENGTH(expected));
}

static void what_cannot_work_under_a_tracer_is_named(void **state)
{
    (void)state;
    const struct trap traces = {.conflict = "uses ptrace itself"}, filters = {.sandboxes = true},
                      strict = {.sandboxes = true, .conflict = "enters seccomp's strict mode"};
    const struct expectation expected[] = {
        {{SYS_ptrace, {PTRACE_TRACEME}}, traces},
        {{SYS_ptrace, {PTRACE_ATTACH}}, traces},
        {{SYS_ptrace, {PTRACE_SEIZE}}, traces},
        {{SYS_ptrace, {PTRACE_CONT}}, {TRAP_NOTHING}},
        {{SYS_prctl, {PR_SET_SECCOMP, SECCOMP_MODE_STRICT}}, strict},
        {{SYS_prctl, {PR_SET_SECCOMP, SECCOMP_MODE_FILTER}}, filters},
        {{SYS_seccomp, {SECCOMP_SET_MODE_STRICT}}, strict},
        {{SYS_seccomp, {SECCOMP_SET_MODE_FILTER}}, filters},
        /* The kernel refuses these two, which only ask whether the call exists. */
        {{SYS_seccomp, {SECCOMP_SET_MODE_STRICT, 1}}, filters},
        {{SYS_seccomp, {SECCOMP_SET_MODE_STRICT, 0, AT}}, filters},
        {{SYS_clone, {CLONE_UNTRACED | CLONE_SIGHAND}},
         {.conflict = "starts a task that no tracer may follow, as LeakSanitizer does"}}};
    assert_always_trapped(expected, LENGTH(expected));
    assert_trap((struct call){SYS_munmap, {AT, SIZE}}, FOREIGN,
                (struct trap){.conflict = "has seccomp rules for a tracer of its own"});
}

static void large_reads_and_filled_mappings_stop_only_for_the_page_profiler(void **state)
{
    (void)state;
    const struct expectation expected[] = {
        {{SYS_read, {FD, AT, 8 * KIB}}, {.paging = {PAGING_READ, AT, 8 * KIB}}},
        {{SYS_pread64, {FD, AT, GIB}}, {.paging = {PAGING_READ, AT, GIB}}},
        {{SYS_recvfrom, {FD, AT, MIB}}, {.paging = {PAGING_READ, AT, MIB}}},
        {{SYS_getrandom, {AT, SIZE}}, {.paging = {PAGING_READ, AT, SIZE}}},
        {{SYS_mmap, {AT, SIZE, 0, MAP_PRIVATE | MAP_POPULATE, FD}},
         {TRAP_UNMAP, .mapping = {SIZE}, .ends_mapping = true,
          .paging = {PAGING_FILL_NEW, 0, SIZE}}},
        {{SYS_mmap, {AT, SIZE, 0, MAP_PRIVATE | MAP_HUGETLB, FD}},
         {TRAP_UNMAP, .mapping = {SIZE}, .ends_mapping = true}},
        {{SYS_mmap, {AT, SIZE, 0, MAP_PRIVATE | MAP_FIXED | MAP_DENYWRITE, FD}},
         {TRAP_UNMAP, AT, SIZE, .mapping = {SIZE}, .ends_mapping = true}}};
    need_traps();
    for (size_t i = 0; i < LENGTH(expected); i++) {
        assert_trap(expected[i].call, WITH_PAGING, expected[i].trap);
        assert_false(stops(expected[i].call, PLAIN));
    }
}

static void closes_have_a_filter_of_their_own(void **state)
{
    (void)state;
    const struct call closes[] = {
        {SYS_close, {FD}},
        {SYS_dup3, {OTHER_FD, FD}},
#ifdef __x86_64__
        {SYS_dup2, {OTHER_FD, FD}},
#endif
    };
    need_traps();
    for (size_t i = 0; i < LENGTH(closes); i++) {
        assert_trap(closes[i], ONLY_CLOSES, (struct trap){TRAP_CLOSE, .fd = FD});
        assert_int_equal(stops(closes[i], WITH_PAGING), TRAPS_CLOSES_AT_LAUNCH);
    }
    assert_false(stops((struct call){SYS_munmap, {AT, SIZE}}, ONLY_CLOSES));
}

static void calls_that_free_nothing_never_stop(void **state)
{
    (void)state;
    const struct call calls[] = {
        {SYS_getppid},
        {SYS_mmap, {AT, SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE, FD}},
        {SYS_read, {FD, SIZE, 8 * KIB - 1}},
        {SYS_pread64, {FD, SIZE, 8 * KIB - 1}},
        {SYS_recvfrom, {FD, SIZE, 8 * KIB - 1}},
        {SYS_getrandom, {SIZE, 8 * KIB - 1}},
        {SYS_openat, {OTHER_FD, AT, O_RDONLY | O_CLOEXEC}},
        {SYS_io_uring_enter, {FD, 0, 1}},
        {SYS_fcntl, {FD, F_GETFL}},
        {SYS_prctl, {PR_GET_SECCOMP}},
#ifdef __x86_64__
        {SYS_open, {AT, O_RDONLY | O_CLOEXEC}},
#endif
    };
    need_traps();
    for (size_t i = 0; i < LENGTH(calls); i++)
        if (stops(calls[i], PLAIN) || stops(calls[i], WITH_PAGING))
            fail_msg("call %ld is trapped", calls[i].number);
}

static void a_result_is_known_only_at_the_return(void **state)
{
    (void)state;
    need_traps();
    pid_t child = stop_at((struct call){SYS_ftruncate, {FD}}, PLAIN);
    assert_int_equal(trap_result(child), -ENOSYS);
    assert_int_equal(ptrace(PTRACE_SYSCALL, child, 0, 0), 0);
    next_status(child);
    struct trap trap = trap_of(child);
    assert_int_equal(trap_result(child), -EBADF);
    assert_true(trap.kind == TRAP_NOTHING && !trap.conflict);
    end_child(child);
}

static void five_kinds_unmap_a_range_unless_it_is_empty(void **state)
{
    (void)state;
    const unsigned unmapping = 1 << TRAP_UNMAP | 1 << TRAP_REMAP | 1 << TRAP_FREE_LAZILY |
                               1 << TRAP_PUNCH | 1 << TRAP_MAP_SHARED;
    for (enum trap_kind kind = TRAP_NOTHING; kind <= TRAP_EXIT; kind++) {
        assert_int_equal(trap_unmaps(&(struct trap){kind, AT, SIZE}), unmapping >> kind & 1);
        assert_false(trap_unmaps(&(struct trap){kind, AT, 0}));
    }
}

static bool installs_without_privilege(void)
{
    if (!geteuid() && setuid(65534) != 0)
        return true;
    return traps_install(false) && prctl(PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0) == 1;
}

static void a_user_gets_traps_by_giving_up_new_privileges(void **state)
{
    (void)state;
    need_traps();
    assert_true(holds_in_a_child(installs_without_privilege));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_mapping_tells_what_it_replaces_and_what_it_shares),
        cmocka_unit_test(a_remap_loses_its_tail_or_whatever_it_lands_on),
        cmocka_unit_test(advice_and_locks_tell_what_becomes_of_the_pages),
        cmocka_unit_test(whatever_may_resize_or_remove_a_file_is_trapped),
        cmocka_unit_test(an_open_for_writing_tells_whether_it_truncates_or_has_no_name),
        cmocka_unit_test(a_new_task_either_copies_memory_or_shares_it),
        cmocka_unit_test(what_cannot_work_under_a_tracer_is_named),
        cmocka_unit_test(large_reads_and_filled_mappings_stop_only_for_the_page_profiler),
        cmocka_unit_test(closes_have_a_filter_of_their_own),
        cmocka_unit_test(calls_that_free_nothing_never_stop),
        cmocka_unit_test(a_result_is_known_only_at_the_return),
        cmocka_unit_test(five_kinds_unmap_a_range_unless_it_is_empty),
        cmocka_unit_test(a_user_gets_traps_by_giving_up_new_privileges),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
