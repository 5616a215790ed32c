/* Which journals each snapshot is taken from, and when. Each process here has one stack. */
#include "unit.h"

#include "base/file.h"
#include "imagined_ledger.h"

#include <sys/stat.h>
#include <unistd.h>

struct journal_of_one {
    uint64_t peak, now;       /* of its heap */
    uint64_t own_now;         /* without what it inherited */
    uint64_t own_then, stamp; /* when the tree's peak was the second */
};

static int record_stacks(void **state)
{
    (void)state;
    return open_accounts(true);
}

static void write_journal(struct account *account, struct journal_of_one amounts)
{
    const uint64_t frame = (uint64_t)account->pid;
    const struct journal head = {{amounts.peak}, sizeof head + journal_stack_bytes(1)};
    const struct journal_stack stack = {
        frame, 1, STACK_OF_FRAMES,
        .pools = {[POOL_HEAP] = {{amounts.now}, {amounts.peak}, amounts.peak},
                  [POOL_TREE] = {{amounts.own_now}, {amounts.own_then}, amounts.stamp}}};
    lseek(accounts.fd, (off_t)journal_offset((uint64_t)(account - accounts.ledger->accounts)),
          SEEK_SET);
    assert_true(file_write_all(accounts.fd, &head, sizeof head) &&
                file_write_all(accounts.fd, &stack, sizeof stack) &&
                file_write_all(accounts.fd, &frame, sizeof frame));
    account->has_journal = true;
    account->peak_bytes = amounts.peak;
    account->live_bytes = amounts.now;
}

static struct account *journaled(pid_t pid, struct journal_of_one amounts)
{
    add(pid, 0);
    struct account *account = join(pid, 0, 0);
    write_journal(account, amounts);
    return account;
}

/* Lists each stack's bytes after its name, or after its process's number from 0. */
static void assert_stacks(enum snapshot snapshot, const char *expected)
{
    const struct raw_profile *profile = &use.stacks[snapshot];
    struct path list = {""};
    array_for_each(const struct raw_stack, stack, &profile->stacks) {
        struct path name = stack->root
                               ? path_of("%s", stack->root)
                               : path_of("%lu", profile->addresses.items[stack->first] - PARENT);
        text_append(list.text, sizeof list.text, "%s%s=%lu", *list.text ? " " : "", name.text,
                    stack->amounts[INUSE_SPACE]);
    }
    assert_string_equal(list.text, expected);
}

static void the_peak_has_the_stacks_of_the_largest_process(void **state)
{
    (void)state;
    journaled(PARENT, (struct journal_of_one){100, 1});
    journaled(OLDER, (struct journal_of_one){300, 2})->peak_bytes = 310; /* it was killed between */
    journaled(YOUNGER, (struct journal_of_one){300, 3});
    journaled(YOUNGER + 1, (struct journal_of_one){900, 4})->is_proven = false;
    close_accounts(0);
    assert_stacks(SNAPSHOT_PEAK, "1=300");
    assert_true(use.peak_bytes == 300 && use.stacks[SNAPSHOT_PEAK].amount_count == HEAP_AMOUNTS);
}

static void a_process_that_never_allocated_still_has_a_profile(void **state)
{
    (void)state;
    journaled(PARENT, (struct journal_of_one){0});
    close_accounts(0);
    assert_stacks(SNAPSHOT_PEAK, "0=0");
}

static void a_larger_process_without_all_its_stacks_adds_a_rest(void **state)
{
    (void)state;
    journaled(PARENT, (struct journal_of_one){100});
    journaled(OLDER, (struct journal_of_one){250})->has_partial_journal = true;
    close_accounts(0);
    assert_stacks(SNAPSHOT_PEAK, "0=100 (in a process that kept no stacks)=150");
}

static void without_any_journal_the_whole_peak_is_a_rest(void **state)
{
    (void)state;
    journaled(PARENT, (struct journal_of_one){70, 70, 70})->has_journal = false;
    accounts.ledger->peak_tree_bytes = 70;
    close_accounts(0);
    assert_stacks(SNAPSHOT_PEAK, "(in a process that kept no stacks)=70");
    assert_stacks(SNAPSHOT_TREE, "(left in forked children by a parent that freed it or ended)=70");
    assert_int_equal(use.stacks[SNAPSHOT_PEAK].amount_count, HEAP_AMOUNTS);
}

static void without_any_account_no_peak_is_taken(void **state)
{
    (void)state;
    close_accounts(0);
    assert_int_equal(use.stacks[SNAPSHOT_PEAK].amount_count, 0);
}

static void the_end_has_the_stacks_of_the_largest_whole_journal(void **state)
{
    (void)state;
    journaled(PARENT, (struct journal_of_one){900, 10});
    journaled(OLDER, (struct journal_of_one){500, 30, 7});
    journaled(YOUNGER, (struct journal_of_one){500, 20});
    journaled(YOUNGER + 1, (struct journal_of_one){500, 40})->has_partial_journal = true;
    journaled(YOUNGER + 2, (struct journal_of_one){500, 50})->trouble[0] = '?';
    journaled(YOUNGER + 3, (struct journal_of_one){500, 60})->pid = 0;
    accounts_final(&accounts, &tree);
    assert_stacks(SNAPSHOT_END, "1=30");
    assert_ptr_equal(use.stacks[SNAPSHOT_END].types, &exit_space);
    assert_int_equal(use.stacks[SNAPSHOT_GROWTH].amount_count, 0); /* it is no server */
}

static void the_trees_peak_drops_processes_that_ended_before_it(void **state)
{
    (void)state;
    journaled(PARENT, (struct journal_of_one){.own_then = 100, .stamp = 100});
    journaled(OLDER, (struct journal_of_one){.own_now = 5, .own_then = 600, .stamp = 1000});
    journaled(YOUNGER, (struct journal_of_one){.now = 999, .own_now = 390});
    accounts.ledger->peak_tree_bytes = 100;
    end(PARENT);
    assert_stacks(SNAPSHOT_TREE, "0=100");
    accounts.ledger->peak_tree_bytes = 1000;
    close_accounts(0);
    assert_stacks(SNAPSHOT_TREE, "1=600 2=390"); /* a hundredth may be lag */
    assert_ptr_equal(use.stacks[SNAPSHOT_TREE].types, &inuse_space);
}

static void what_no_stack_owns_at_the_trees_peak_was_left_in_children(void **state)
{
    (void)state;
    journaled(PARENT, (struct journal_of_one){.own_now = 989});
    accounts.ledger->peak_tree_bytes = 1000;
    close_accounts(0);
    assert_stacks(SNAPSHOT_TREE,
                  "0=989 (left in forked children by a parent that freed it or ended)=11");
}

static void a_closed_journal_is_given_back(void **state)
{
    (void)state;
    struct journal head;
    struct stat status = {0};
    journaled(PARENT, (struct journal_of_one){100});
    end(PARENT);
    assert_int_equal(file_read_at(accounts.fd, &head, sizeof head, journal_offset(0)), sizeof head);
    assert_true(!head.used_bytes && fstat(accounts.fd, &status) == 0);
    assert_int_equal(status.st_size, PLACE_LOG_OFFSET + PLACE_LOG_BYTES);
    assert_ptr_equal(use.stacks[SNAPSHOT_TREE].types, &inuse_space);
}

static void count_ledgers(const struct region *region, void *count)
{
    *(int *)count += strstr(region->name, LEDGER_NAME) != NULL;
}

static void no_part_of_the_ledger_stays_mapped(void **state)
{
    (void)state;
    int count = 0;
    journaled(PARENT, (struct journal_of_one){100});
    close_accounts(0);
    assert_true(proc_regions(getpid(), false, count_ledgers, &count));
    assert_int_equal(count, 0);
}

static void growth_is_what_each_process_gained_of_its_own(void **state)
{
    (void)state;
    struct account *first = journaled(PARENT, (struct journal_of_one){.own_now = 10});
    snapshots_tick(&accounts.snapshots, 10, 0);
    write_journal(first, (struct journal_of_one){.own_now = 100});
    snapshots_tick(&accounts.snapshots, 40, 0);
    write_journal(first, (struct journal_of_one){.now = 999, .own_now = 130});
    journaled(OLDER, (struct journal_of_one){.own_now = 7})->has_partial_journal = true;
    journaled(YOUNGER, (struct journal_of_one){.own_now = 8})->has_journal = false;
    journaled(YOUNGER + 1, (struct journal_of_one){.own_now = 9})->pid = 0;
    snapshots_final(&accounts.snapshots, 100);
    snapshots_tick(&accounts.snapshots, 200, 0);
    assert_int_equal(accounts.snapshots.milestones.taken, 2);
    close_accounts(0);
    assert_stacks(SNAPSHOT_GROWTH, "0=30 1=7");
    assert_ptr_equal(use.stacks[SNAPSHOT_GROWTH].types, &growth_space);
}

static void only_a_server_is_looked_at_on_its_way(void **state)
{
    (void)state;
    const struct milestones *milestones = &accounts.snapshots.milestones;
    journaled(PARENT, (struct journal_of_one){.own_now = 10});
    tree.started -= 1e6;
    accounts_tick(&accounts, &tree);
    assert_int_equal(milestones->taken, 0);
    accounts.is_server = true;
    accounts_tick(&accounts, &tree), accounts_tick(&accounts, &tree);
    assert_int_equal(milestones->taken, 1);
    tree.load_seconds = milestones->seconds[0] + 1;
    accounts_tick(&accounts, &tree);
    assert_int_equal(milestones->taken, 2);
    accounts_final(&accounts, &tree);
    assert_stacks(SNAPSHOT_GROWTH, "0=10");
    close_accounts(2e6); /* it never got ready */
    assert_stacks(SNAPSHOT_GROWTH, "");
}

static void every_snapshot_lists_the_modules(void **state)
{
    (void)state;
    const struct module modules[] = {{.path = "/first"}, {.path = "/second"}};
    assert_int_equal(pwrite(accounts.fd, modules, sizeof modules, (off_t)LEDGER_BYTES),
                     sizeof modules);
    accounts.ledger->module_count = LENGTH(modules);
    assert_true(accounts.ledger->records_stacks);
    close_accounts(0);
    for (enum snapshot snapshot = 0; snapshot < SNAPSHOTS; snapshot++) {
        assert_int_equal(use.stacks[snapshot].modules.count, 2);
        assert_string_equal(use.stacks[snapshot].modules.items[1].path, "/second");
    }
}

static void a_count_of_modules_past_the_limit_lists_only_those_there(void **state)
{
    (void)state;
    accounts.ledger->module_count = LEDGER_MODULES + 1;
    snapshots_list_modules(&accounts.snapshots, &use.stacks[SNAPSHOT_END]);
    assert_int_equal(use.stacks[SNAPSHOT_END].modules.count, LEDGER_MODULES);
    accounts.ledger->module_count = 0;
}

static void each_milestone_is_a_quarter_later_than_the_last(void **state)
{
    (void)state;
    struct milestones milestones = {0};
    assert_int_equal(milestones_latest(&milestones), NO_MILESTONE);
    assert_true(!milestones_is_due(&milestones, 0.049, 0) &&
                milestones_is_due(&milestones, 0.05, 0));
    for (size_t i = 0; i <= MILESTONES; i++) {
        double seconds = 8 * (double)(i + 1);
        assert_int_equal(milestones_add(&milestones, seconds), i % MILESTONES);
        assert_int_equal(milestones_latest(&milestones), i % MILESTONES);
        assert_false(milestones_is_due(&milestones, seconds * 1.24, seconds));
        assert_true(milestones_is_due(&milestones, seconds * 1.25, seconds));
        assert_true(milestones_is_due(&milestones, seconds + 1, seconds + 1));
    }
}

static void halfway_may_be_the_moment_of_readiness_but_never_the_end(void **state)
{
    (void)state;
    const struct milestones milestones = {{10, 20}, 2};
    assert_int_equal(milestones_halfway(&milestones, 10, 20), 0);
    assert_int_equal(milestones_halfway(&milestones, 11, 20), NO_MILESTONE);
    assert_int_equal(milestones_halfway(&milestones, 0, 5), NO_MILESTONE);
    assert_int_equal(milestones_halfway(&milestones, 8, 24), 1);
}

int main(void)
{
#define ON_A_NEW_LEDGER(test) cmocka_unit_test_setup_teardown(test, record_stacks, tear_down)
    const struct CMUnitTest tests[] = {
        ON_A_NEW_LEDGER(the_peak_has_the_stacks_of_the_largest_process),
        ON_A_NEW_LEDGER(a_process_that_never_allocated_still_has_a_profile),
        ON_A_NEW_LEDGER(a_larger_process_without_all_its_stacks_adds_a_rest),
        ON_A_NEW_LEDGER(without_any_journal_the_whole_peak_is_a_rest),
        ON_A_NEW_LEDGER(without_any_account_no_peak_is_taken),
        ON_A_NEW_LEDGER(the_end_has_the_stacks_of_the_largest_whole_journal),
        ON_A_NEW_LEDGER(the_trees_peak_drops_processes_that_ended_before_it),
        ON_A_NEW_LEDGER(what_no_stack_owns_at_the_trees_peak_was_left_in_children),
        ON_A_NEW_LEDGER(a_closed_journal_is_given_back),
        ON_A_NEW_LEDGER(no_part_of_the_ledger_stays_mapped),
        ON_A_NEW_LEDGER(growth_is_what_each_process_gained_of_its_own),
        ON_A_NEW_LEDGER(only_a_server_is_looked_at_on_its_way),
        ON_A_NEW_LEDGER(every_snapshot_lists_the_modules),
        ON_A_NEW_LEDGER(a_count_of_modules_past_the_limit_lists_only_those_there),
        ON_A_NEW_LEDGER(each_milestone_is_a_quarter_later_than_the_last),
        ON_A_NEW_LEDGER(halfway_may_be_the_moment_of_readiness_but_never_the_end),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
