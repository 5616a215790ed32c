/* What the poller makes of a tree between two looks. */
#include "stage.h"

#include <sched.h>
#include <sys/mman.h>

static const struct observer lives = {.began = note_began,
                                      .ended = note_ended,
                                      .forked = note_forked,
                                      .started = note_started,
                                      .read = note_read};

static void step(void)
{
    cue();
    await_rest();
    tick_after(0);
}

static void poll_first_step(void (*part)(void))
{
    set_stage(&poller, part, lives);
    assert_told("began started");
    step();
}

static struct member *newest(void)
{
    struct member *found = member(root);
    tree_for_each(other, &tracking.tree)
        found = other->serial > found->serial ? other : found;
    return found;
}

static void become_sleep(void)
{
    execlp("sleep", "sleep", "100000", NULL);
}

static void has_a_child_that_execs_later(void)
{
    if (!fork()) {
        await_cue();
        become_sleep();
    }
}

static void a_fork_and_its_exec_are_each_told_once(void **state)
{
    (void)state;
    poll_first_step(has_a_child_that_execs_later);
    tick_after(0);
    assert_told("forked");
    assert_true(newest()->parent == root && !newest()->shares_parents_memory);
    step();
    tick_after(0);
    assert_told("ended began");
    assert_true(newest()->began_with_exec && newest()->family != member(root)->family);
}

static void a_child_that_has_execd_already_shares_nothing(void **state)
{
    (void)state;
    set_stage(&poller, has_a_child_that_execs_later, lives);
    cue();
    step();
    assert_true(newest()->began_with_exec && newest()->family != member(root)->family);
}

static void has_a_grandchild(void)
{
    if (!fork() && fork()) {
        await_cue();
        _exit(0);
    }
}

static void one_look_finds_each_generation_and_the_next_its_end(void **state)
{
    (void)state;
    poll_first_step(has_a_grandchild);
    assert_told("forked forked");
    assert_int_equal(member(newest()->parent)->parent, root);
    step();
    assert_told("ended");
    assert_int_equal(tracking.tree.members.count, 2);
}

static void an_orphan_is_counted_with_one_that_has_its_image(void **state)
{
    (void)state;
    set_stage(&poller, has_a_grandchild, lives);
    cue();
    step();
    assert_told("began started forked");
    assert_int_equal(newest()->parent, root);
}

static void forks_and_execs(void)
{
    if (fork())
        become_sleep();
}

static void a_child_is_no_copy_of_a_parent_that_has_execd_since(void **state)
{
    (void)state;
    poll_first_step(forks_and_execs);
    assert_true(newest()->pid != root && newest()->family != member(root)->family);
}

static int rest_in_clone(void *unused)
{
    (void)unused;
    for (;;)
        syscall(SYS_ppoll, NULL, 0, NULL, NULL, 0);
    return 0;
}

static void lends_its_memory(void)
{
    static _Alignas(16) char stack[64 * KIB];
    clone(rest_in_clone, stack + sizeof stack, CLONE_VM | SIGCHLD, NULL);
}

static void a_child_in_its_parents_memory_is_counted_with_it(void **state)
{
    (void)state;
    if (!proc_share_memory(getpid(), getpid())) {
        print_message("kcmp is forbidden here\n");
        skip();
    }
    poll_first_step(lends_its_memory);
    assert_true(newest()->shares_parents_memory);
}

static void loses_its_first_thread(void)
{
    start_thread(rest_in_thread);
    start_thread(rest_in_thread);
    await_cue();
    syscall(SYS_exit, 0);
}

static void threads_are_counted_and_one_that_lives_is_read(void **state)
{
    (void)state;
    poll_first_step(loses_its_first_thread);
    tree_sample(&tracking.tree);
    step();
    assert_int_equal(seen.usage.most_threads, 3);
    assert_int_equal(proc_state(member(root)->live_thread), 'S');
    member(root)->resident.threads = 1;
    tick_after(0);
    assert_int_equal(seen.usage.most_threads, 3);
    assert_told("");
}

static void has_a_child_that_loses_its_first_thread(void)
{
    if (!fork())
        loses_its_first_thread();
}

static void a_process_may_lack_its_first_thread_when_it_is_found(void **state)
{
    (void)state;
    set_stage(&poller, has_a_child_that_loses_its_first_thread, lives);
    cue();
    step();
    assert_true(newest()->pid != root && proc_state(newest()->live_thread) == 'S');
}

static void forks_and_exits(void)
{
    if (fork())
        _exit(0);
}

static void the_root_ends_only_with_its_usage(void **state)
{
    (void)state;
    poll_first_step(forks_and_exits);
    assert_non_null(tree_find(&tracking.tree, root));
    hand_over(root, intercept(root), GIB);
    assert_null(tree_find(&tracking.tree, root));
    assert_int_equal(seen.usage.peak_rss_bytes, GIB);
}

static void what_the_root_leaves_behind_is_found_at_its_end(void **state)
{
    (void)state;
    set_stage(&poller, forks_and_exits, lives);
    cue_and_run();
    assert_true(tracking.tree.members.count == 1 && !tree_find(&tracking.tree, root));
}

static void the_launchers_own_memory_is_not_the_commands_peak(void **state)
{
    (void)state;
    char *held = mmap(NULL, 8 * MIB, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    memset(held, 1, 8 * MIB);
    set_stage(&poller, rest, lives);
    struct resident own;
    assert_true(proc_resident(getpid(), &own));
    munmap(held, 8 * MIB);
    assert_in_range(tracking.launcher_bytes, 9 * MIB, own.peak_bytes + 2 * MIB);
}

static void only_a_stop_by_the_terminal_says_that_it_was_used(void **state)
{
    (void)state;
    const int signals[] = {SIGTTIN, SIGTTOU, SIGSTOP, SIGTSTP};
    for (size_t i = 0; i < LENGTH(signals); i++) {
        set_stage(&poller, rest, lives);
        hand_over(root, W_STOPCODE(signals[i]), 0);
        hand_over(root, W_STOPCODE(SIGSTOP), 0);
        assert_int_equal(seen.used_terminal, signals[i] == SIGTTIN || signals[i] == SIGTTOU);
    }
}

static void a_reading_is_taken_only_when_one_is_needed(void **state)
{
    (void)state;
    poll_first_step(rest);
    settle();
    assert_told("");
    tracking_need(&tracking, READING_FINAL);
    settle();
    settle();
    assert_told("read-last");
}

static void even_those_not_seen_yet_are_killed(void **state)
{
    (void)state;
    set_stage(&poller, has_a_grandchild, lives);
    cue();
    await_rest();
    poller.kill_all(stage.state);
    assert_int_equal(tracking.tree.members.count, 0);
    await_rest();
    for (int i = 0, status; i < 3; i++)
        assert_true(waitpid(-1, &status, WNOHANG) > 0 && status == SIGKILL);
}

static void orphans_come_to_us_only_while_it_polls(void **state)
{
    (void)state;
    int is_reaper;
    set_stage(&poller, rest, lives);
    clear_stage(NULL);
    assert_true(prctl(PR_GET_CHILD_SUBREAPER, &is_reaper) == 0 && !is_reaper);
    poller.prepare(NULL, NULL);
    assert_true(prctl(PR_GET_CHILD_SUBREAPER, &is_reaper) == 0 && is_reaper);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        staged_test(a_fork_and_its_exec_are_each_told_once),
        staged_test(a_child_that_has_execd_already_shares_nothing),
        staged_test(one_look_finds_each_generation_and_the_next_its_end),
        staged_test(an_orphan_is_counted_with_one_that_has_its_image),
        staged_test(a_child_is_no_copy_of_a_parent_that_has_execd_since),
        staged_test(a_child_in_its_parents_memory_is_counted_with_it),
        staged_test(threads_are_counted_and_one_that_lives_is_read),
        staged_test(a_process_may_lack_its_first_thread_when_it_is_found),
        staged_test(the_root_ends_only_with_its_usage),
        staged_test(what_the_root_leaves_behind_is_found_at_its_end),
        staged_test(the_launchers_own_memory_is_not_the_commands_peak),
        staged_test(only_a_stop_by_the_terminal_says_that_it_was_used),
        staged_test(a_reading_is_taken_only_when_one_is_needed),
        staged_test(even_those_not_seen_yet_are_killed),
        staged_test(orphans_come_to_us_only_while_it_polls),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
