/* What the tracer does at each kind of stop, in each order in which they can come. */
#include "stage.h"

#include "watch/tasks.h"

#include <linux/seccomp.h>
#include <sched.h>
#include <sys/mman.h>

static int given; /* to the part that the root plays */

static void trace(void (*part)(void), struct observer observer)
{
    set_stage(&tracer, part, observer);
    *stage.told = '\0';
}

static bool is_held(pid_t tid)
{
    return proc_state(tid) == 't' && is_off_the_cpu(tid) && launch_is_silent(tid);
}

static pid_t newborn_of(pid_t creator)
{
    unsigned long message;
    assert_int_equal(ptrace(PTRACE_GETEVENTMSG, creator, 0, &message), 0);
    return (pid_t)message;
}

static pid_t newest_task;

static void note_task_began(void *context, pid_t tid)
{
    (void)context;
    newest_task = tid;
    note("task+");
}

static void note_task_ended(void *context, pid_t tid)
{
    (void)context, (void)tid;
    note("task-");
}

static bool always(void *context)
{
    (void)context;
    return true;
}

static const struct observer lives = {.began = note_began,
                                      .ending = note_ending,
                                      .ended = note_ended,
                                      .forked = note_forked,
                                      .started = note_started,
                                      .task_began = note_task_began,
                                      .task_ended = note_task_ended};

static void exits(void)
{
    _exit(0);
}

static void a_process_is_told_of_from_its_exec_to_its_end(void **state)
{
    (void)state;
    set_stage(&tracer, exits, lives);
    assert_told("began started task+");
    assert_int_equal(tracking.launcher_bytes, GIB);
    assert_int_equal(seen.usage.peak_rss_bytes, 0);
    cue();
    take(root);
    assert_true(is_held(root) && tracking.need == READING_FINAL && member(root)->resident_bytes);
    assert_told("");
    run();
    assert_told("ending ended task-");
    assert_int_equal(seen.stops, 2);
}

static void the_last_stop_gives_the_rss_even_without_a_footprint(void **state)
{
    (void)state;
    trace(exits, lives);
    tracking.reads_footprint = false;
    cue();
    take(root);
    assert_true(seen.usage.peak_rss_bytes);
}

static void the_final_reading_is_taken_once(void **state)
{
    (void)state;
    trace(exits, (struct observer){.read = note_read});
    tracking.tree.is_past_final = tracking.tree.was_told_to_stop = true;
    cue_and_run();
    assert_told("");
}

static void becomes_sleep(void)
{
    execlp("sleep", "sleep", "100000", NULL);
}

static void take_exec(pid_t tid, uint64_t peak_bytes)
{
    int status;
    while ((status = intercept(tid)) != EXEC_STOP) {
        hand_over(tid, status, 0);
        settle();
    }
    hand_over(tid, status, peak_bytes);
}

static void a_later_exec_ends_one_program_with_its_peak_and_begins_another(void **state)
{
    (void)state;
    trace(becomes_sleep, lives);
    cue();
    take_exec(root, 2 * GIB);
    assert_told("ended began");
    assert_int_equal(seen.usage.peak_rss_bytes, 2 * GIB);
    assert_int_equal(tree_program(&tracking.tree, member(root))->peak_rss_bytes, 0);
    assert_int_equal(tracking.launcher_bytes, GIB);
}

static void one_that_skips_its_last_stop_ends_with_its_peak(void **state)
{
    (void)state;
    trace(exits, lives);
    cue();
    intercept(root);
    ptrace(PTRACE_CONT, root, 0, 0);
    hand_over(root, intercept(root), 2 * GIB);
    assert_told("ended task-");
    assert_int_equal(seen.usage.peak_rss_bytes, 2 * GIB);
}

static int run_clone(void *unused)
{
    (void)unused;
    return (int)syscall(SYS_execve, "/bin/sh", (const char *[]){"sh", "-c", "", NULL}, NULL);
}

static void clones(void)
{
    static _Alignas(16) char stack[64 * KIB];
    if (given >= 0)
        clone(run_clone, stack + sizeof stack, given, NULL);
    else if (!vfork()) /* NOLINT(*vfork) */
        _exit(0);
}

static pid_t clone_with(int flags)
{
    given = flags;
    trace(clones, lives);
    for (cue(); !*stage.told; settle())
        take(root);
    return newest_task;
}

static void a_child_shares_memory_only_if_its_call_says_so(void **state)
{
    (void)state;
    const int flags[] = {SIGCHLD,  CLONE_VFORK | SIGCHLD,           0, -1, CLONE_VM | SIGCHLD,
                         CLONE_VM, CLONE_VM | CLONE_VFORK | SIGCHLD};
    for (size_t i = 0; i < LENGTH(flags); i++) {
        const struct member *child = member(clone_with(flags[i]));
        assert_told("forked task+");
        assert_int_equal(child->parent, root);
        assert_int_equal(child->shares_parents_memory, (flags[i] & CLONE_VM) != 0);
        assert_int_equal(member(root)->threads, 1);
    }
}

static void the_peak_of_borrowed_memory_is_not_the_childs(void **state)
{
    (void)state;
    take_exec(clone_with(CLONE_VM | SIGCHLD), 2 * GIB);
    assert_true(seen.usage.peak_rss_bytes < 2 * GIB);
}

static void forks(void)
{
    syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0);
}

static void forks_and_clones(void)
{
    forks();
    clones();
}

static void a_vfork_is_not_taken_for_the_fork_before_it(void **state)
{
    (void)state;
    given = -1;
    trace(forks_and_clones, lives);
    for (cue(); seen.usage.processes < 3; settle())
        take(root);
    assert_true(member(newest_task)->shares_parents_memory);
}

/* Brings the root to the report of its child, and returns that without handing it over. */
static int intercept_birth(void)
{
    int status;
    for (cue(); (status = intercept(root)) >> 16 == PTRACE_EVENT_SECCOMP || !(status >> 16);
         settle())
        hand_over(root, status, 0);
    return status;
}

static void a_child_that_stops_first_waits_for_its_creators_report(void **state)
{
    (void)state;
    trace(forks, lives);
    int report = intercept_birth();
    pid_t child = newborn_of(root);
    take(child);
    tick_after(0.049);
    assert_true(is_held(child));
    assert_told("");
    hand_over(root, report, 0);
    assert_told("forked task+");
    assert_false(is_held(child) || is_held(root));
}

static void starts_thread(void)
{
    start_thread(rest_in_thread);
}

static void a_task_whose_creator_stays_silent_is_claimed_once(void **state)
{
    (void)state;
    for (unsigned is_thread = false; is_thread <= true; is_thread++) {
        trace(is_thread ? starts_thread : forks, lives);
        int report = intercept_birth();
        pid_t child = newborn_of(root);
        take(child);
        tick_after(0.051);
        assert_told(is_thread ? "task+" : "forked task+");
        assert_false(is_held(child));
        assert_true(is_thread ||
                    (member(child)->parent == root && !member(child)->shares_parents_memory));
        hand_over(root, report, 0);
        assert_told("");
        assert_int_equal(member(root)->threads, 1 + is_thread);
    }
}

static void a_child_that_ended_before_the_report_is_no_member(void **state)
{
    (void)state;
    trace(forks, lives);
    int report = intercept_birth();
    pid_t child = newborn_of(root);
    kill(child, SIGKILL);
    while (launch_can_await(child))
        take(child);
    hand_over(root, report, 0);
    assert_int_equal(seen.usage.processes, 1);
}

static void *leave_on_cue(void *unused)
{
    await_cue();
    syscall(SYS_exit, 0);
    return unused;
}

static void leaves_a_thread_behind(void)
{
    start_thread(leave_on_cue);
    syscall(SYS_exit, 0);
}

static void a_process_lasts_as_long_as_its_last_thread(void **state)
{
    (void)state;
    trace(leaves_a_thread_behind, lives);
    cue_and_run();
    assert_told("task+");
    assert_true(member(root)->live_thread == newest_task && member(root)->threads == 1);
    assert_false(tracking.tree.is_past_final);
    cue_and_run();
    assert_told("ending ended task- task-");
    assert_true(seen.usage.final_rss_bytes);
}

static void leaves_two_threads_behind(void)
{
    start_thread(rest_in_thread);
    leaves_a_thread_behind();
}

static void a_process_is_still_read_once_its_leaders_successor_has_left(void **state)
{
    (void)state;
    struct resident resident;
    trace(leaves_two_threads_behind, lives);
    cue_and_run();
    cue_and_run();
    assert_int_equal(member(root)->threads, 1);
    assert_true(proc_resident(member(root)->live_thread, &resident));
}

static void leaves_a_thread_and_a_child_behind(void)
{
    starts_thread();
    if (syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0))
        syscall(SYS_exit, 0);
}

static void a_process_is_read_through_a_thread_of_its_own(void **state)
{
    (void)state;
    struct resident resident;
    trace(leaves_a_thread_and_a_child_behind, lives);
    cue_and_run();
    assert_true(proc_resident(member(root)->live_thread, &resident));
    assert_int_equal(resident.process, root);
}

static void starts_passing_thread(void)
{
    start_thread(leave_on_cue);
}

static void a_thread_is_lost_once_with_or_without_its_last_stop(void **state)
{
    (void)state;
    for (int skips = false; skips <= true; skips++) {
        trace(starts_passing_thread, lives);
        cue_and_run();
        member(root)->threads += 2; /* so that a second loss would show */
        cue();
        if (skips && intercept(newest_task))
            ptrace(PTRACE_CONT, newest_task, 0, 0);
        run();
        assert_told("task+ task-");
        assert_true(member(root)->threads == 3 && member(root)->live_thread == root);
    }
}

static void a_threads_stack_counts_towards_a_reading_but_does_not_hold_it(void **state)
{
    (void)state;
    for (int is_stopping = false; is_stopping <= true; is_stopping++) {
        trace(starts_passing_thread, lives);
        cue_and_run();
        tracking.tree.was_told_to_stop = is_stopping;
        tracking.gauge.meter.peaks = (struct levels){0};
        tracking.gauge.meter.unread_releases = (struct levels){meter_slack(&tracking.gauge.meter)};
        cue();
        take(newest_task);
        assert_int_equal(tracking.need, is_stopping ? READING_NONE : READING_BEFORE_RELEASE);
        assert_true(WIFEXITED(intercept(newest_task)));
        hand_over(newest_task, 0, 0);
    }
}

static void *exec_on_cue(void *unused)
{
    await_cue();
    becomes_sleep();
    return unused;
}

static void execs_in_thread(void)
{
    start_thread(exec_on_cue);
}

static void a_thread_that_execs_becomes_the_only_one(void **state)
{
    (void)state;
    trace(execs_in_thread, lives);
    cue_and_run();
    assert_told("task+");
    /* The exec sleeps in the kernel until the first thread has left its last stop. */
    for (cue(); !strstr(stage.told, "began"); settle()) {
        int status;
        pid_t tid = waitpid(-1, &status, __WALL);
        hand_over(tid, status, 0);
    }
    assert_told("task- ended began task+");
    assert_true(newest_task == root && member(root)->live_thread == root);
    assert_string_not_equal(tree_program(&tracking.tree, member(root))->name, "(unreadable)");
}

static char *const nowhere = (char *)(1UL << 32); /* NOLINT(*-no-int-to-ptr) */

static void unmaps(void)
{
    syscall(SYS_munmap, nowhere, given);
}

static void frees_lazily(void)
{
    syscall(SYS_madvise, nowhere, given, MADV_FREE);
}

static void resizes_pipe(void)
{
    syscall(SYS_fcntl, -1, F_SETPIPE_SZ, 0);
}

static void observers_hear_of_unmappings_from_64_kib(void **state)
{
    (void)state;
    const struct {
        void (*part)(void);
        int bytes;
        const char *told;
    } cases[] = {
        {unmaps, 64 * KIB - 1, ""}, {frees_lazily, MIB, ""}, {unmaps, 64 * KIB, "releasing"}};
    for (size_t i = 0; i < LENGTH(cases); i++) {
        given = cases[i].bytes;
        trace(cases[i].part, (struct observer){.releasing = note_releasing});
        tracking.reads_footprint = false;
        cue_and_run();
        assert_int_equal(member(root)->resident_bytes > 0, *cases[i].told != '\0');
        assert_told(cases[i].told);
    }
}

static bool note_call(void *context, struct member *caller, pid_t tid, const struct trap *trap)
{
    (void)context, (void)caller, (void)tid, (void)trap;
    note("calling");
    return true;
}

static void note_return(void *context, struct member *caller, pid_t tid, const struct trap *trap,
                        int64_t result)
{
    (void)context, (void)caller, (void)tid, (void)trap;
    note(result == -EBADF ? "refused" : "returned");
}

static const struct observer eager = {
    .wants_reading = always, .read = note_read, .calling = note_call, .returned = note_return};

static void a_release_waits_for_the_reading_that_is_wanted(void **state)
{
    (void)state;
    given = 1;
    trace(unmaps, eager);
    cue();
    take(root);
    assert_true(is_held(root) && tracking.need == READING_BEFORE_RELEASE);
    run();
    assert_told("read calling returned");
    assert_int_equal(seen.stops, 3); /* the exec, the call and its return */
}

static void resizes_no_ram_file(void)
{
    syscall(SYS_ftruncate, -1, 0);
}

static void a_call_that_releases_nothing_does_not_wait(void **state)
{
    (void)state;
    trace(resizes_no_ram_file, eager);
    cue();
    take(root);
    take(root);
    assert_told("calling refused");
}

static void nothing_is_read_after_the_stop_signal_or_without_a_footprint(void **state)
{
    (void)state;
    given = 1;
    trace(unmaps, eager);
    tracking.tree.was_told_to_stop = true;
    cue_and_run();
    assert_told("calling returned");
    trace(unmaps, eager);
    tracking.reads_footprint = false;
    cue_and_run();
    assert_told("");
}

static void reads_much(void)
{
    syscall(SYS_read, -1, nowhere, MIB);
}

static void reads_stop_only_for_an_observer_of_calls(void **state)
{
    (void)state;
    trace(reads_much, (struct observer){.calling = note_call, note_return});
    cue_and_run();
    assert_told("calling refused");
    trace(reads_much, lives);
    cue_and_run();
    assert_int_equal(seen.stops, 1);
}

static volatile bool is_spinning;

static _Noreturn void spin(void)
{
    for (;; is_spinning = true)
        sched_yield();
}

static void await_spinning(void)
{
    for (is_spinning = false; !is_spinning; sched_yield())
        fetch((void *)&is_spinning, sizeof is_spinning);
    is_spinning = false; /* for the next root */
}

static void forks_and_spins(void)
{
    forks();
    spin();
}

/* Returns whether a reading is taken at a tick that much later. */
static bool is_read_after(double seconds)
{
    *stage.told = '\0';
    tracking_need(&tracking, READING_FOR_TIMELINE);
    tick_after(seconds);
    settle();
    return same_text(stage.told, "read");
}

static void a_reading_waits_for_a_fork_that_has_yet_to_report(void **state)
{
    (void)state;
    trace(forks, (struct observer){.read = note_read});
    cue();
    take(root);
    await_rest();
    assert_false(is_read_after(10));
    take(root);
    assert_true(is_read_after(0));
}

/* To the tracer, the root is still in its call, whatever it goes on to do. */
static void hide_the_end_of_a_fork(void (*part)(void))
{
    trace(part, (struct observer){.read = note_read});
    intercept_birth();
    ptrace(PTRACE_CONT, root, 0, 0);
}

static void a_reading_waits_for_a_call_that_runs_but_not_for_one_that_sleeps(void **state)
{
    (void)state;
    hide_the_end_of_a_fork(forks);
    await_rest();
    assert_true(is_read_after(0));
    hide_the_end_of_a_fork(forks_and_spins);
    await_spinning();
    assert_false(is_read_after(10));
    ptrace(PTRACE_INTERRUPT, root, 0, 0);
    intercept(root);
    assert_true(is_read_after(0)); /* it is stopped, and will never say so */
}

static void a_reading_waits_a_little_for_a_call_that_cannot_be_woken(void **state)
{
    (void)state;
    given = CLONE_VFORK | SIGCHLD;
    hide_the_end_of_a_fork(clones);
    while (proc_state(root) != 'D' || !is_off_the_cpu(root))
        sched_yield();
    assert_false(is_read_after(0.049));
    assert_true(is_read_after(0.002));
}

static void patience_starts_when_a_task_becomes_unclaimed_or_awaited(void **state)
{
    (void)state;
    struct tasks tasks = tasks_new();
    struct task *task = tasks_add(&tasks, 1, TASK_UNCLAIMED);
    assert_seconds(task->since, simulated.seconds);
    simulated.seconds++;
    tasks_move(&tasks, task, TASK_AWAITED);
    assert_seconds(task->since, simulated.seconds);
    tasks_free(&tasks);
}

static enum occasion last_occasion;
static int times_asked;

static bool ask_for_still(void *context, const struct footprint *footprint, enum occasion occasion)
{
    (void)context, (void)footprint;
    last_occasion = occasion;
    return times_asked++ == 0;
}

static void note_still(void *context, struct tree *tree, const struct footprint *footprint,
                       bool is_final)
{
    (void)context, (void)tree, (void)footprint, (void)is_final;
    note(is_held(root) ? "still" : "asleep");
}

static const struct observer stilling = {
    .read = note_read, .wants_still = ask_for_still, .still = note_still};

static void one_that_sleeps_is_still_enough(void **state)
{
    (void)state;
    times_asked = 0;
    trace(exits, stilling);
    tracking_need(&tracking, READING_FOR_TIMELINE);
    run();
    assert_told("read asleep");
    assert_true(seen.stops == 1 && last_occasion == OCCASION_IN_PASSING);
}

static void a_reading_while_a_release_is_held_may_be_the_peak(void **state)
{
    (void)state;
    given = 1;
    trace(unmaps, stilling);
    tracking_need(&tracking, READING_FOR_TIMELINE);
    cue();
    take(root);
    settle();
    assert_int_equal(last_occasion, OCCASION_MAY_FALL);
}

static void spins_beside_a_sleeper(void)
{
    if (!syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0)) {
        await_cue();
        if (given)
            resizes_pipe();
        spin();
    }
    spin();
}

/* Returns the sleeper, once the root has been asked to stop. */
static pid_t start_to_hold_still(void)
{
    times_asked = 0;
    trace(spins_beside_a_sleeper, stilling);
    int report = intercept_birth();
    pid_t sleeper = newborn_of(root);
    hand_over(root, report, 0);
    take(sleeper);
    await_spinning();
    while (proc_state(sleeper) != 'S' || !is_off_the_cpu(sleeper))
        sched_yield();
    tracking_need(&tracking, READING_FOR_TIMELINE);
    settle();
    assert_told("");
    return sleeper;
}

static void one_that_wakes_meanwhile_is_stopped_too(void **state)
{
    (void)state;
    given = false;
    pid_t sleeper = start_to_hold_still();
    cue();
    take(root);
    while (proc_state(sleeper) != 'R')
        sched_yield();
    settle();
    assert_told("");
    take(sleeper);
    assert_true(is_held(root) && is_held(sleeper));
    settle();
    assert_told("read still");
    assert_int_equal(times_asked, 2);
    assert_false(is_held(root) || is_held(sleeper));
}

static void any_call_waits_while_the_tree_is_held_still(void **state)
{
    (void)state;
    given = true;
    pid_t sleeper = start_to_hold_still();
    cue();
    take(sleeper);
    assert_true(is_held(sleeper));
    take(root);
    settle();
    assert_told("read still");
    assert_false(is_held(sleeper));
}

static void conflicts_twice(void)
{
    if (!syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0))
        ptrace(PTRACE_TRACEME, 0, 0, 0);
    await_cue();
    prctl(PR_SET_SECCOMP, SECCOMP_MODE_STRICT);
}

static void what_cannot_be_traced_is_killed_and_the_first_reason_kept(void **state)
{
    (void)state;
    trace(conflicts_twice, lives);
    cue_and_run();
    assert_null(tree_find(&tracking.tree, newest_task));
    cue_and_run();
    assert_int_equal(stage.root_status, SIGKILL);
    assert_string_equal(seen.tracer_obstacle, "tracer_test uses ptrace itself");
}

static const struct sending {
    int number, code;
    bool is_in_another_session, uses_terminal;
} sendings[] = {{SIGTTIN, SI_KERNEL, .uses_terminal = true},
                {SIGTTOU, SI_KERNEL, .uses_terminal = true},
                {SIGWINCH, SI_KERNEL},
                {SIGTTIN, SI_USER},
                {SIGTTIN, SI_KERNEL, .is_in_another_session = true}};

static void has_a_signalled_child(void)
{
    const struct sending *sending = &sendings[given];
    if (syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0))
        return;
    if (sending->is_in_another_session)
        setsid();
    syscall(SYS_rt_sigqueueinfo, getpid(), sending->number, &(siginfo_t){.si_code = sending->code});
}

static void only_the_kernels_signal_for_our_terminal_says_that_it_was_used(void **state)
{
    (void)state;
    for (given = 0; given < (int)LENGTH(sendings); given++) {
        trace(has_a_signalled_child, lives);
        cue_and_run();
        assert_int_equal(seen.used_terminal, sendings[given].uses_terminal);
    }
}

static void note_sandboxing(void *context, struct member *sandboxed)
{
    (void)context, (void)sandboxed;
    note("sandboxing");
}

static void add_own_filter(void)
{
    struct sock_filter allow = BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW);
    syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, &(struct sock_fprog){1, &allow});
}

static void observers_hear_of_a_sandbox_before_it_is_there(void **state)
{
    (void)state;
    trace(add_own_filter, (struct observer){.sandboxing = note_sandboxing});
    cue_and_run();
    assert_told("sandboxing");
    trace(resizes_pipe, (struct observer){.sandboxing = note_sandboxing});
    cue_and_run();
    assert_told("");
}

#ifdef __x86_64__
static void makes_ram_files(void)
{
    if (given)
        add_own_filter();
    await_cue();
    for (int i = 0; i < 2; i++)
        syscall(SYS_dup2, syscall(SYS_memfd_create, "made", 0), 100 + i);
}

static void makes_ram_files_beside_a_thread(void)
{
    starts_thread();
    makes_ram_files();
}

static uint64_t added_filters(pid_t tid)
{
    return proc_seccomp_filters(tid) - proc_seccomp_filters(getpid()) - 1;
}

static void the_first_ram_file_makes_all_threads_stop_at_closes(void **state)
{
    (void)state;
    given = false;
    trace(makes_ram_files_beside_a_thread, lives);
    cue_and_run();
    assert_int_equal(member(root)->closes, CLOSES_UNTRAPPED);
    cue_and_run();
    assert_int_equal(member(root)->closes, CLOSES_TRAPPED);
    assert_true(added_filters(root) == 1 && added_filters(newest_task) == 1);
    char name[32] = "";
    assert_true(readlink(proc_descriptor_path(root, 100).text, name, sizeof name - 1) > 0);
    assert_string_equal(name, "/memfd:made (deleted)");
    assert_int_equal(tracking.gauge.files.nameless_files, 2);
}

static void no_call_is_injected_into_a_sandbox_or_without_a_footprint(void **state)
{
    (void)state;
    for (given = false; given <= true; given++) {
        trace(makes_ram_files, lives);
        tracking.reads_footprint = given;
        cue_and_run();
        cue_and_run();
        assert_int_equal(member(root)->closes, given ? CLOSES_UNTRAPPABLE : CLOSES_UNTRAPPED);
        assert_int_equal(added_filters(root), given);
        assert_int_equal(tracking.gauge.files.nameless_files, given ? 2 : 0);
    }
}

static void *sandbox_thread(void *unused)
{
    add_own_filter();
    return rest_in_thread(unused);
}

static void makes_ram_files_beside_a_sandbox(void)
{
    start_thread(sandbox_thread);
    makes_ram_files();
}

static void a_filter_that_the_kernel_refuses_leaves_closes_untrappable(void **state)
{
    (void)state;
    given = false;
    trace(makes_ram_files_beside_a_sandbox, lives);
    cue_and_run();
    cue_and_run();
    assert_int_equal(member(root)->closes, CLOSES_UNTRAPPABLE);
    assert_int_equal(tracking.gauge.files.nameless_files, 2);
}

static void an_injected_call_spares_the_red_zone_and_restores_the_stack(void **state)
{
    (void)state;
    char stack[3][1024];
    const size_t red_zone = 128, below = sizeof *stack - red_zone;
    struct __ptrace_syscall_info info;
    given = false;
    trace(makes_ram_files, lives);
    cue_and_run();
    cue();
    int status = intercept(root);
    assert_true(ptrace(PTRACE_GET_SYSCALL_INFO, root, sizeof info, &info) > 0);
    /* NOLINTNEXTLINE(*-no-int-to-ptr) */
    struct iovec remote = {(void *)(info.stack_pointer - sizeof *stack), sizeof *stack};
    memset(stack[0], 'x', sizeof *stack);
    process_vm_writev(root, &(struct iovec){stack[0], below}, 1, &remote, 1, 0);
    for (size_t i = 0; i < LENGTH(stack); i++) {
        if (i) {
            hand_over(root, status, 0);
            status = intercept(root);
        }
        process_vm_readv(root, &(struct iovec){stack[i], sizeof *stack}, 1, &remote, 1, 0);
    }
    assert_memory_not_equal(stack[0], stack[1], below);
    assert_memory_equal(stack[0] + below, stack[1] + below, red_zone);
    assert_memory_equal(stack[0], stack[2], sizeof *stack);
}
#endif

/* A child's end would be reported a second time if it came to us as an orphan. */
static void has_a_sibling(void)
{
    syscall(SYS_clone, CLONE_PARENT | SIGCHLD, 0, 0, 0, 0);
}

static void all_are_killed_and_reaped_even_at_their_last_stop(void **state)
{
    (void)state;
    trace(has_a_sibling, lives);
    cue_and_run();
    assert_told("forked task+");
    kill(root, SIGKILL);
    take(root);
    assert_true(is_held(root));
    double before = simulated.seconds;
    tracer.kill_all(stage.state);
    assert_told("ended ended task- task-");
    assert_false(launch_can_await(root) || launch_can_await(newest_task));
    assert_true(simulated.seconds == before);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        staged_test(a_process_is_told_of_from_its_exec_to_its_end),
        staged_test(the_last_stop_gives_the_rss_even_without_a_footprint),
        staged_test(the_final_reading_is_taken_once),
        staged_test(a_later_exec_ends_one_program_with_its_peak_and_begins_another),
        staged_test(one_that_skips_its_last_stop_ends_with_its_peak),
        staged_test(a_child_shares_memory_only_if_its_call_says_so),
        staged_test(the_peak_of_borrowed_memory_is_not_the_childs),
        staged_test(a_vfork_is_not_taken_for_the_fork_before_it),
        staged_test(a_child_that_stops_first_waits_for_its_creators_report),
        staged_test(a_task_whose_creator_stays_silent_is_claimed_once),
        staged_test(a_child_that_ended_before_the_report_is_no_member),
        staged_test(a_process_lasts_as_long_as_its_last_thread),
        staged_test(a_process_is_still_read_once_its_leaders_successor_has_left),
        staged_test(a_process_is_read_through_a_thread_of_its_own),
        staged_test(a_thread_is_lost_once_with_or_without_its_last_stop),
        staged_test(a_threads_stack_counts_towards_a_reading_but_does_not_hold_it),
        staged_test(a_thread_that_execs_becomes_the_only_one),
        staged_test(observers_hear_of_unmappings_from_64_kib),
        staged_test(a_release_waits_for_the_reading_that_is_wanted),
        staged_test(a_call_that_releases_nothing_does_not_wait),
        staged_test(nothing_is_read_after_the_stop_signal_or_without_a_footprint),
        staged_test(reads_stop_only_for_an_observer_of_calls),
        staged_test(a_reading_waits_for_a_fork_that_has_yet_to_report),
        staged_test(a_reading_waits_for_a_call_that_runs_but_not_for_one_that_sleeps),
        staged_test(a_reading_waits_a_little_for_a_call_that_cannot_be_woken),
        staged_test(patience_starts_when_a_task_becomes_unclaimed_or_awaited),
        staged_test(one_that_sleeps_is_still_enough),
        staged_test(a_reading_while_a_release_is_held_may_be_the_peak),
        staged_test(one_that_wakes_meanwhile_is_stopped_too),
        staged_test(any_call_waits_while_the_tree_is_held_still),
        staged_test(what_cannot_be_traced_is_killed_and_the_first_reason_kept),
        staged_test(only_the_kernels_signal_for_our_terminal_says_that_it_was_used),
        staged_test(observers_hear_of_a_sandbox_before_it_is_there),
#ifdef __x86_64__
        staged_test(the_first_ram_file_makes_all_threads_stop_at_closes),
        staged_test(no_call_is_injected_into_a_sandbox_or_without_a_footprint),
        staged_test(a_filter_that_the_kernel_refuses_leaves_closes_untrappable),
        staged_test(an_injected_call_spares_the_red_zone_and_restores_the_stack),
#endif
        staged_test(all_are_killed_and_reaped_even_at_their_last_stop),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
