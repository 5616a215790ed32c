/* The ledger's accounts, with this test in the place of the probe. */
#include "unit.h"

#include "base/clock.h"
#include "base/file.h"
#include "heap/accounts.h"
#include "heap/handover.h"
#include "heap/layouts.h"
#include "heap/pauses.h"
#include "heap/region_uses.h"

#include <sys/mman.h>
#include <unistd.h>

enum {
    PARENT = 1 << 23, /* past any real pid */
    OLDER,
    YOUNGER
};

static struct usage usage;
static struct tree tree;
static struct heap_use use;
static struct accounts accounts;

static int set_up(void **state)
{
    (void)state;
    tree = tree_new(&usage);
    tree.started = clock_seconds();
    use = (struct heap_use){0};
    return !accounts_open(&accounts, &use, false, &(struct error){0});
}

static int tear_down(void **state)
{
    (void)state;
    if (accounts.ledger)
        accounts_close(&accounts, 0);
    tree_free(&tree);
    usage_free(&usage);
    return 0;
}

static struct member *add(pid_t pid, pid_t parent)
{
    struct member *member = tree_add(&tree, pid, tree_find(&tree, parent), false);
    if (parent)
        accounts_forked(&accounts, &tree, member);
    else
        tree_exec(&tree, member, "/program");
    member->own_pid = (struct own_pid){.pid = pid};
    return member;
}

static struct account *join(pid_t pid, uint64_t inherited_bytes, uint64_t own_bytes)
{
    struct ledger *ledger = accounts.ledger;
    struct account *account = &ledger->accounts[ledger->accounts_used++];
    account->live_bytes = account->peak_bytes = inherited_bytes + own_bytes;
    account->inherited_bytes = inherited_bytes;
    account->published_bytes = own_bytes;
    account->allocations = 1;
    account->is_taken = account->is_proven = true;
    account->pid = pid;
    ledger->tree_bytes += own_bytes;
    return account;
}

/* Returns the tree's heap after that. */
static uint64_t end(pid_t pid)
{
    accounts_ended(&accounts, &tree, tree_find(&tree, pid));
    tree_remove(&tree, tree_find(&tree, pid));
    return accounts.ledger->tree_bytes;
}

static void only_accounts_that_are_proven_count(void **state)
{
    (void)state;
    const struct program_use *program = tree_program(&tree, add(PARENT, 0));
    add(OLDER, PARENT), add(YOUNGER, PARENT);
    join(PARENT, 0, 300)->live_bytes = 100;
    join(OLDER, 0, 200)->has_address_limit = true;
    struct account *doubted = join(YOUNGER, 0, 900);
    text_format(doubted->trouble, sizeof doubted->trouble, "why");
    accounts_final(&accounts, &tree);
    assert_int_equal(use.final_bytes, 200);
    end(YOUNGER), end(PARENT);
    assert_true(!doubted->pid && !doubted->is_taken && !doubted->peak_bytes);
    assert_true(program->peak_heap_bytes == 300 && program->uncounted_processes == 1);
    assert_string_equal(program->trouble, "why");
    accounts_close(&accounts, 0);
    accounts.ledger = NULL;
    assert_true(use.peak_bytes == 300 && use.peak_tree_bytes == 300);
    assert_true(use.allocations == 2 && use.had_address_limit);
}

static void a_process_without_an_account_is_missed_unless_it_is_tiny_or_a_copy(void **state)
{
    (void)state;
    const struct program_use *program = tree_program(&tree, add(PARENT, 0));
    tree_find(&tree, PARENT)->peak_private_bytes = 100 * KIB;
    end(PARENT);
    add(PARENT, 0), join(PARENT, 0, 10);
    add(OLDER, PARENT)->peak_private_bytes = 9 * MIB;
    end(OLDER), end(PARENT);
    assert_int_equal(program->uncounted_processes, 0);
    add(PARENT, 0)->peak_private_bytes = 5 * MIB;
    end(PARENT);
    add(PARENT, 0)->obstacle = "static";
    end(PARENT);
    assert_true(program->uncounted_processes == 2 && program->uncounted_bytes == 5 * MIB);
    assert_string_equal(program->trouble, "static");
}

static void a_programs_heap_is_that_of_its_largest_process(void **state)
{
    (void)state;
    const struct program_use *program = tree_program(&tree, add(PARENT, 0));
    add(OLDER, PARENT);
    join(PARENT, 0, 100), join(OLDER, 0, 200);
    end(OLDER), end(PARENT);
    assert_int_equal(program->peak_heap_bytes, 200);
}

static void shared_memory_is_no_part_of_the_files(void **state)
{
    (void)state;
    struct rss_parts before = rss_parts_read(getpid(), 0);
    char *shared = mmap(NULL, 16 * MIB, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    memset(shared, 1, 16 * MIB);
    struct rss_parts after = rss_parts_read(getpid(), 16 * MIB);
    munmap(shared, 16 * MIB);
    assert_true(after.shared > 8 * MIB && after.files < before.files + 8 * MIB);
}

static void one_pid_in_two_namespaces_is_two_processes(void **state)
{
    (void)state;
    struct member *member = add(PARENT, 0);
    member->own_pid.space = 2;
    struct account *other = join(PARENT, 0, 0), *own = join(PARENT, 0, 0);
    other->pid_space = other->tables = 1;
    own->pid_space = own->tables = 2;
    accounts_sandboxing(&accounts, member);
    assert_true(own->is_sandboxed && !other->is_sandboxed);
}

static void an_inherited_block_stays_until_its_last_holder_ends(void **state)
{
    (void)state;
    add(PARENT, 0);
    struct account *parent = join(PARENT, 0, 100);
    add(OLDER, PARENT);
    parent->live_bytes = parent->published_bytes = accounts.ledger->tree_bytes = 150;
    add(YOUNGER, PARENT);
    join(YOUNGER, 150, 7);
    assert_int_equal(end(PARENT), 157);
    assert_int_equal(end(YOUNGER), 100);
    assert_int_equal(end(OLDER), 0);
}

static void a_block_goes_once_parent_and_child_have_freed_it(void **state)
{
    (void)state;
    add(PARENT, 0);
    struct account *parent = join(PARENT, 0, 100);
    add(OLDER, PARENT);
    struct account *child = join(OLDER, 100, 0);
    assert_int_equal(parent->youngest_child, tree_find(&tree, OLDER)->serial);
    parent->live_bytes = parent->published_bytes = 40;
    parent->freed[FREED_SLOTS - 1].bytes = 60;
    accounts_releasing(&accounts, &tree, tree_find(&tree, OLDER));
    assert_int_equal(accounts.ledger->tree_bytes, 100);
    child->inherited_bytes = 75;
    accounts_tick(&accounts, &tree);
    assert_int_equal(accounts.ledger->tree_bytes, 75);
    assert_int_equal(end(OLDER), 40);
    assert_int_equal(parent->youngest_child, 0);
}

static void a_tick_takes_the_peak_since_the_last(void **state)
{
    (void)state;
    add(PARENT, 0);
    struct account *account = join(PARENT, 0, 10);
    account->recent_peak_bytes = 80;
    accounts_tick(&accounts, &tree);
    assert_int_equal(use.live.values[use.live.count - 1], 80);
    assert_int_equal(account->recent_peak_bytes, 10);
}

static void growth_is_taken_from_halfway_after_a_server_is_ready(void **state)
{
    (void)state;
    const double ready[] = {0, 60, 95}, span[] = {50, 10, 0};
    for (size_t i = 0; i < LENGTH(ready); i++) {
        use = (struct heap_use){0};
        assert_true(accounts_open(&accounts, &use, true, &(struct error){0}));
        const double ticks[] = {1, 2, 4, 8, 16, 32, 50, 55, 65, 90};
        for (size_t j = 0; j < LENGTH(ticks); j++)
            snapshots_tick(&accounts.snapshots, ticks[j], 0);
        snapshots_final(&accounts.snapshots, 100);
        accounts_close(&accounts, ready[i]);
        assert_int_equal(use.stacks[SNAPSHOT_GROWTH].seconds, span[i]);
        for (enum snapshot snapshot = 0; snapshot < SNAPSHOTS; snapshot++)
            raw_profile_free(&use.stacks[snapshot]);
    }
}

static void a_pause_that_is_asked_during_a_reading_waits_for_the_next(void **state)
{
    (void)state;
    struct ledger *ledger = accounts.ledger;
    struct pauses pauses = {ledger};
    assert_false(pauses_notice(&pauses));
    ledger->pauses_asked++;
    assert_true(pauses_notice(&pauses));
    ledger->pauses_asked++;
    pauses_end(&pauses, 0);
    assert_int_equal(ledger->pauses_ended, 1);
    assert_true(!pauses_are_open(&pauses) && pauses_notice(&pauses));
}

static void the_ledger_is_handed_only_to_the_tree(void **state)
{
    (void)state;
    struct sockaddr_un address = ledger_socket(file_path_of_fd(accounts.fd).text);
    for (int is_member = false; is_member <= true; is_member++) {
        int channel = socket(AF_UNIX, SOCK_STREAM, 0);
        assert_int_equal(connect(channel, (struct sockaddr *)&address, sizeof address), 0);
        add(is_member ? getpid() : PARENT, 0);
        handover_serve(accounts.handover, accounts.fd, &tree);
        assert_int_equal(read(channel, &(char){0}, 1), is_member);
        close(channel);
    }
}

struct sought {
    const void *address;
    enum region_use use;
};

static void take_use(const struct region *region, enum region_use found, const char *name,
                     void *context)
{
    (void)name;
    struct sought *sought = context;
    if (region->start <= (uintptr_t)sought->address && (uintptr_t)sought->address < region->end)
        sought->use = found;
}

static enum region_use use_at(const void *address)
{
    struct sought sought = {address, REGION_PATCHED};
    assert_true(region_uses_visit(getpid(), take_use, &sought));
    return sought.use;
}

static void each_mapping_is_told_by_its_marks(void **state)
{
    (void)state;
    static char zeros[MIB];
    size_t page = (size_t)getpagesize();
    char *pages = mmap(NULL, 8 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    mprotect(pages, page, PROT_READ); /* whatever lies below, the next does not follow that */
    madvise(pages + 2 * page, page, ADVICE_OF_PROGRAM);
    madvise(pages + 3 * page, page, MADV_RANDOM);
    mprotect(pages + 5 * page, page, PROT_NONE);
    assert_int_equal(use_at(pages + page), REGION_ANONYMOUS);
    assert_int_equal(use_at(pages + 2 * page), REGION_PROGRAM);
    assert_int_equal(use_at(pages + 3 * page), REGION_ANONYMOUS);
    assert_int_equal(use_at(pages + 6 * page), REGION_STACK);
    assert_int_equal(use_at(__builtin_frame_address(0)), REGION_STACK);
    assert_int_equal(use_at(zeros + sizeof zeros - 1), REGION_FILE);
    assert_int_equal(use_at(accounts.ledger), REGION_PROBE);
    munmap(pages, 8 * page);
}

static void a_block_costs_its_size_class(void **state)
{
    (void)state;
    const struct {
        const struct allocator *allocator;
        uint64_t size, cost;
    } known[] = {{&glibc_allocator, 1, 32},
                 {&glibc_allocator, 24, 32},
                 {&glibc_allocator, 25, 48},
                 {&jemalloc_allocator, 8, 8},
                 {&jemalloc_allocator, 17, 32},
                 {&jemalloc_allocator, 128, 128},
                 {&jemalloc_allocator, 129, 160},
                 {&jemalloc_allocator, 4097, 5120},
                 {&mimalloc_allocator, 1025, 1280},
                 {&tcmalloc_allocator, 129, 144},
                 {&tcmalloc_allocator, 300000, 303104}};
    for (size_t i = 0; i < LENGTH(known); i++)
        assert_int_equal(heap_layout_of(known[i].allocator)->cost_of(known[i].size), known[i].cost);
}

static void assert_range(struct range range, uint64_t start, uint64_t end)
{
    assert_int_equal(range.start, start);
    assert_int_equal(range.end, end);
}

static void a_block_has_its_header_and_pins_its_slab(void **state)
{
    (void)state;
    const struct heap_layout *glibc = heap_layout_of(&glibc_allocator),
                             *jemalloc = heap_layout_of(&jemalloc_allocator);
    uint64_t page = (uint64_t)getpagesize();
    assert_range(glibc->extent_of(&(struct live_block){GIB, 20, 24}), GIB - 8, GIB + 24);
    assert_range(glibc->extent_of(&(struct live_block){GIB + 16, 1, MIB - 16}), GIB, GIB + MIB);
    assert_true(glibc->owns(&(struct region){GIB, .name = "", .flags = " rd nr "}));
    assert_false(glibc->owns(&(struct region){GIB + MIB, .name = "", .flags = " rd nr "}));
    assert_false(glibc->owns(&(struct region){GIB, .name = "", .flags = " rd "}));

    struct live_block large = {GIB + 64, 1, 4 * page}, small = {GIB + 2 * page / 48 * 48, 1, 48};
    assert_range(jemalloc->extent_of(&large), GIB, GIB + 5 * page);
    assert_range(jemalloc->slab_of(&large), 0, 0);
    assert_range(jemalloc->slab_of(&small), GIB, GIB + 3 * page);
    assert_range(heap_layout_of(&tcmalloc_allocator)->slab_of(&(struct live_block){GIB, 1, 2304}),
                 GIB, GIB + 16 * KIB);
    assert_range(heap_layout_of(&mimalloc_allocator)->slab_of(&(struct live_block){GIB + 8, 1, 8}),
                 GIB, GIB + 64 * KIB);
}

int main(void)
{
#define ON_A_NEW_LEDGER(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)
    const struct CMUnitTest tests[] = {
        ON_A_NEW_LEDGER(only_accounts_that_are_proven_count),
        ON_A_NEW_LEDGER(a_process_without_an_account_is_missed_unless_it_is_tiny_or_a_copy),
        ON_A_NEW_LEDGER(a_programs_heap_is_that_of_its_largest_process),
        cmocka_unit_test(shared_memory_is_no_part_of_the_files),
        ON_A_NEW_LEDGER(one_pid_in_two_namespaces_is_two_processes),
        ON_A_NEW_LEDGER(an_inherited_block_stays_until_its_last_holder_ends),
        ON_A_NEW_LEDGER(a_block_goes_once_parent_and_child_have_freed_it),
        ON_A_NEW_LEDGER(a_tick_takes_the_peak_since_the_last),
        cmocka_unit_test(growth_is_taken_from_halfway_after_a_server_is_ready),
        ON_A_NEW_LEDGER(a_pause_that_is_asked_during_a_reading_waits_for_the_next),
        ON_A_NEW_LEDGER(the_ledger_is_handed_only_to_the_tree),
        ON_A_NEW_LEDGER(each_mapping_is_told_by_its_marks),
        cmocka_unit_test(a_block_costs_its_size_class),
        cmocka_unit_test(a_block_has_its_header_and_pins_its_slab),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
