/* The records of a tree's processes, and what they add up to. */
#include "unit.h"

#include "base/clock.h"
#include "process/traps.h"
#include "process/tree.h"
#include "stopped_child.h"
#include "written_proc.h"

#include <math.h>

enum {
    ROOT = IMAGINED,
    FIRST,
    SECOND,
    THREAD
};

static struct usage usage;
static struct tree tree;

static struct member *member(pid_t pid)
{
    return tree_find(&tree, pid);
}

static struct member *add(pid_t pid, pid_t parent, bool shares_memory)
{
    return tree_add(&tree, pid, member(parent), shares_memory);
}

static int set_up(void **state)
{
    (void)state;
    usage.processes = 99;
    tree = tree_new(&usage);
    tree.started = clock_seconds();
    tree_exec(&tree, add(ROOT, 0, false), "/bin/root");
    return 0;
}

static int tear_down(void **state)
{
    tree_free(&tree);
    usage_free(&usage);
    return forget_written_files(state);
}

static void a_child_takes_after_its_parent(void **state)
{
    (void)state;
    member(ROOT)->obstacle = "static";
    member(ROOT)->closes = CLOSES_UNTRAPPABLE;
    const struct member *child = add(FIRST, ROOT, false), *root = member(ROOT);
    assert_true(child->live_thread == FIRST && child->parent == ROOT && child->threads == 1);
    assert_true(child->serial == 1 && usage.processes == 2 && !child->began_with_exec);
    assert_true(child->obstacle == root->obstacle && child->closes == CLOSES_UNTRAPPABLE);
    assert_true(child->space != root->space && child->family == root->space);
    assert_true(tree_owner(&tree, child->space) == child && !child->shares_parents_memory);
    assert_string_equal(tree_program(&tree, child)->name, "root");
    assert_int_equal(tree_program(&tree, child)->processes, 2);
    const struct member *grandchild = add(SECOND, FIRST, false);
    assert_int_equal(grandchild->family, member(ROOT)->space);
}

static void a_process_of_unknown_parent_starts_a_family(void **state)
{
    (void)state;
    const struct member *orphan = add(FIRST, 0, true);
    assert_true(!orphan->parent && !orphan->shares_parents_memory && !orphan->obstacle);
    assert_true(orphan->family == orphan->space && orphan->space != member(ROOT)->space);
    assert_int_equal(orphan->closes, TRAPS_CLOSES_AT_LAUNCH ? CLOSES_TRAPPED : CLOSES_UNTRAPPED);
    assert_string_equal(tree_program(&tree, orphan)->name, "(unreadable)");
}

static void an_exec_keeps_only_who_the_process_is(void **state)
{
    (void)state;
    struct member *child = add(FIRST, ROOT, true);
    child->live_thread = THREAD, child->threads = 5, child->peak_private_bytes = MIB;
    child->obstacle = "static";
    tree_exec(&tree, child, "/bin/second");
    assert_true(child->pid == FIRST && child->live_thread == THREAD && child->serial == 1);
    assert_true(child->threads == 1 && child->began_with_exec && !child->parent);
    assert_true(!child->peak_private_bytes && !child->obstacle && !child->shares_parents_memory);
    assert_true(child->family == child->space && child->space != member(ROOT)->space);
    assert_int_equal(tree_space(&tree, member(ROOT)->space)->count, 1);
}

static void a_fork_that_only_execs_is_no_process_of_its_parents_program(void **state)
{
    (void)state;
    struct member *child = add(FIRST, ROOT, false);
    tree_exec(&tree, child, "/bin/second");
    assert_int_equal(tree_program(&tree, member(ROOT))->processes, 1);
    struct member as_second = *child;
    tree_exec(&tree, child, "/elsewhere/root");
    assert_int_equal(tree_program(&tree, &as_second)->processes, 1);
    assert_int_equal(tree_program(&tree, member(ROOT))->processes, 2);
}

static void a_shared_space_passes_to_one_heir_and_goes_with_the_last(void **state)
{
    (void)state;
    const uint64_t space = member(ROOT)->space;
    add(THREAD, ROOT, false), add(FIRST, ROOT, true), add(SECOND, ROOT, true);
    tree_remove(&tree, add(THREAD + 1, ROOT, true));
    assert_true(tree_owner(&tree, space)->pid == ROOT && tree_space(&tree, space)->count == 3);
    tree_exec(&tree, member(ROOT), "/bin/second");
    assert_int_equal(tree_owner(&tree, space)->pid, FIRST);
    assert_true(!member(FIRST)->shares_parents_memory && member(SECOND)->shares_parents_memory);
    tree_remove(&tree, member(FIRST));
    assert_true(tree_owner(&tree, space)->pid == SECOND && !member(FIRST));
    tree_remove(&tree, member(SECOND));
    assert_null(tree_space(&tree, space));
}

static void a_sharer_that_leaves_changes_no_owner(void **state)
{
    (void)state;
    add(FIRST, ROOT, false), add(SECOND, ROOT, false), add(THREAD, SECOND, true);
    add(THREAD + 1, SECOND, true);
    tree_remove(&tree, member(FIRST)); /* so a sharer now comes before its owner */
    tree_remove(&tree, member(THREAD));
    assert_int_equal(tree_owner(&tree, member(SECOND)->space)->pid, SECOND);
}

static void has_kib(pid_t tid, int peak, int anonymous, int file, int shared)
{
    write_proc(tid, "status",
               path_of("\nVmHWM:\t%d\nRssAnon:\t%d\nRssFile:\t%d\nRssShmem:\t%d\n", peak, anonymous,
                       file, shared)
                   .text);
}

static void peaks_are_those_of_the_largest_process(void **state)
{
    (void)state;
    member(ROOT)->live_thread = THREAD;
    has_kib(THREAD, 1000, 400, 20, 3);
    assert_true(tree_sample_member(&tree, member(ROOT)));
    assert_int_equal(member(ROOT)->resident_bytes, 423 * KIB);
    assert_int_equal(usage.rss.values[usage.rss.count - 1], 423 * KIB);
    has_kib(THREAD, 900, 100, 10, 1);
    tree_sample_member(&tree, member(ROOT));
    assert_int_equal(member(ROOT)->resident.anonymous_bytes, 100 * KIB);
    assert_int_equal(member(ROOT)->peak_private_bytes, 977 * KIB);
    assert_int_equal(tree_program(&tree, member(ROOT))->peak_rss_bytes, 1000 * KIB);
    assert_true(usage.peak_rss_bytes == 1000 * KIB && usage.peak_tree_rss_bytes == 1000 * KIB);
    assert_true(usage.peak_anonymous_bytes == 403 * KIB && usage.peak_file_bytes == 20 * KIB);
    member(ROOT)->live_thread = ROOT;
    assert_false(tree_sample_member(&tree, member(ROOT)));
    assert_int_equal(member(ROOT)->resident_bytes, 0);
}

static void the_trees_rss_counts_each_address_space_once(void **state)
{
    (void)state;
    add(FIRST, ROOT, true), add(SECOND, ROOT, false);
    has_kib(ROOT, 500, 500, 0, 0), has_kib(FIRST, 500, 500, 0, 0), has_kib(SECOND, 300, 300, 0, 0);
    tree_sample(&tree);
    assert_true(usage.peak_tree_rss_bytes == 800 * KIB && !tree.is_past_final);
    has_kib(ROOT, 500, 400, 0, 0);
    tree_sample_final(&tree);
    assert_true(usage.peak_tree_rss_bytes == 800 * KIB && usage.peak_rss_bytes == 500 * KIB);
    assert_true(usage.final_rss_bytes == 400 * KIB && tree.is_past_final);
}

static double cpu_seconds_of(pid_t pid)
{
    return (double)proc_cpu_ns(pid) / 1e9;
}

static void cpu_time_goes_once_to_the_program_that_used_it(void **state)
{
    (void)state;
    tree_remove(&tree, member(ROOT));
    struct member *own = add(getpid(), 0, false);
    tree_exec(&tree, own, "/bin/first");
    assert_true(usage.cpu_seconds == 0);
    struct member as_first = *own;
    double before = cpu_seconds_of(getpid());
    tree_exec(&tree, own, "/bin/second");
    double between = cpu_seconds_of(getpid()), first = tree_program(&tree, &as_first)->cpu_seconds;
    assert_true(before <= first && first <= between);
    tree_exec(&tree, own, "/bin/second");
    struct member as_second = *own;
    tree_remove(&tree, own);
    assert_true(between <= usage.cpu_seconds + 1e-9);
    assert_true(usage.cpu_seconds <= cpu_seconds_of(getpid()) + 1e-9);
    assert_true(fabs(first + tree_program(&tree, &as_second)->cpu_seconds - usage.cpu_seconds) <
                1e-9);
}

static void a_process_whose_clock_is_gone_gives_no_time_back(void **state)
{
    (void)state;
    member(ROOT)->earlier_cpu_seconds = 5;
    tree_remove(&tree, member(ROOT));
    assert_true(usage.cpu_seconds == 0);
}

static void the_living_members_cpu_time_is_added_up(void **state)
{
    (void)state;
    pid_t own = getpid(), child = stopped_child(NULL);
    add(own, ROOT, false), add(child, ROOT, false);
    double before = cpu_seconds_of(own) + cpu_seconds_of(child), found = tree_cpu_seconds(&tree);
    assert_true(before <= found && found <= cpu_seconds_of(own) + cpu_seconds_of(child));
    end_child(child);
}

static void time_counts_from_the_trees_start(void **state)
{
    (void)state;
    tree.started -= 100;
    uint64_t found = tree_elapsed_ms(&tree);
    assert_in_range(found, 99999, ceil((clock_seconds() - tree.started) * 1000));
}

int main(void)
{
#define IN_A_NEW_TREE(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)
    const struct CMUnitTest tests[] = {
        IN_A_NEW_TREE(a_child_takes_after_its_parent),
        IN_A_NEW_TREE(a_process_of_unknown_parent_starts_a_family),
        IN_A_NEW_TREE(an_exec_keeps_only_who_the_process_is),
        IN_A_NEW_TREE(a_fork_that_only_execs_is_no_process_of_its_parents_program),
        IN_A_NEW_TREE(a_shared_space_passes_to_one_heir_and_goes_with_the_last),
        IN_A_NEW_TREE(a_sharer_that_leaves_changes_no_owner),
        IN_A_NEW_TREE(peaks_are_those_of_the_largest_process),
        IN_A_NEW_TREE(the_trees_rss_counts_each_address_space_once),
        IN_A_NEW_TREE(cpu_time_goes_once_to_the_program_that_used_it),
        IN_A_NEW_TREE(a_process_whose_clock_is_gone_gives_no_time_back),
        IN_A_NEW_TREE(the_living_members_cpu_time_is_added_up),
        IN_A_NEW_TREE(time_counts_from_the_trees_start),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
