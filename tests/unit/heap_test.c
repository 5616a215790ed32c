/* The ledger's accounts, and how allocators lay out their blocks. */
#include "unit.h"

#include "base/file.h"
#include "heap/accounts_observer.h"
#include "heap/handover.h"
#include "heap/layouts.h"
#include "heap/pauses.h"
#include "heap/region_uses.h"
#include "imagined_ledger.h"
#include "stopped_child.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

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
    close_accounts(0);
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

static void the_trend_has_blocks_and_objects_until_the_server_is_stopped(void **state)
{
    (void)state;
    add(PARENT, 0);
    join(PARENT, 0, 100);
    accounts_tick(&accounts, &tree);
    assert_true(use.growth.count == 1 && use.growth.points->bytes == 100 && !use.has_objects);
    use.growth.count = 0;
    accounts.ledger->object_bytes = 20;
    accounts_tick(&accounts, &tree);
    assert_true(use.growth.points->bytes == 120 && use.has_objects);
    use.growth.count = 0;
    for (int is_told = false; is_told <= true; is_told++) {
        tree.was_told_to_stop = is_told;
        tree.is_past_final = !is_told;
        accounts_tick(&accounts, &tree);
        assert_int_equal(use.growth.count, 0);
    }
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

static void an_unknown_namespace_matches_any(void **state)
{
    (void)state;
    struct member *member = add(PARENT, 0);
    struct account *account = join(PARENT, 0, 0);
    for (uint64_t known = 0; known < 2; known++) {
        member->own_pid.space = known, account->pid_space = !known;
        assert_true(accounts_find_probe(&accounts, &tree, member).has_joined);
    }
    member->own_pid.pid = 0;
    account->pid = 0; /* a free account is nobody's */
    assert_false(accounts_find_probe(&accounts, &tree, member).has_joined);
}

static struct probed_process probe_of(pid_t pid)
{
    return accounts_find_probe(&accounts, &tree, tree_find(&tree, pid));
}

static void a_child_has_its_familys_probe_until_it_joins(void **state)
{
    (void)state;
    add(YOUNGER, 0), add(PARENT, 0), add(OLDER, PARENT);
    join(YOUNGER, 0, 0)->tables = 1;
    assert_true(!probe_of(OLDER).tables && !probe_of(OLDER).is_counted);
    join(PARENT, 0, 0)->tables = 2;
    assert_true(probe_of(OLDER).tables == 2 && probe_of(OLDER).is_counted);
    assert_false(probe_of(OLDER).has_joined);
    join(OLDER, 0, 0)->tables = 3;
    assert_true(probe_of(OLDER).tables == 3 && probe_of(OLDER).has_joined);
}

static void a_probe_that_is_only_out_of_room_still_has_its_blocks(void **state)
{
    (void)state;
    add(PARENT, 0);
    struct account *account = join(PARENT, 0, 0);
    text_format(account->trouble, sizeof account->trouble, "why");
    assert_false(probe_of(PARENT).is_counted);
    text_format(account->trouble, sizeof account->trouble, OUT_OF_ROOM);
    assert_true(probe_of(PARENT).is_counted);
    account->is_proven = false;
    assert_false(probe_of(PARENT).is_counted);
}

static void each_missed_process_has_its_reason(void **state)
{
    (void)state;
    const struct program_use *program = tree_program(&tree, add(PARENT, 0));
    join(PARENT, 0, 10)->is_proven = false;
    accounts_tick(&accounts, &tree);
    accounts_final(&accounts, &tree);
    end(PARENT);
    assert_string_equal(program->trouble, "it ended before the probe could start");
    assert_true(!use.live.count && !use.final_bytes && !use.peak_bytes);
    add(PARENT, 0)->peak_private_bytes = MIB + 1;
    end(PARENT);
    assert_true(starts_with(program->trouble, "the probe could not join it"));
    add(PARENT, 0)->obstacle = "static";
    tree_add(&tree, OLDER, tree_find(&tree, PARENT), true);
    end(OLDER); /* its memory is its parent's */
    assert_int_equal(program->uncounted_processes, 2);
}

static void a_closed_account_is_as_good_as_new(void **state)
{
    (void)state;
    add(PARENT, 0);
    struct account *account = join(PARENT, 0, 10);
    account->has_journal = account->has_partial_journal = account->is_sandboxed = true;
    account->tables = 1;
    account->freed[FREED_SLOTS - 1].birth = 1;
    account->object_bytes = 30;
    accounts.ledger->object_bytes = 100;
    account->recent_peak_bytes = 77;
    end(PARENT);
    assert_false(account->has_journal || account->has_partial_journal || account->is_sandboxed);
    assert_false(account->tables || account->live_bytes || account->freed[FREED_SLOTS - 1].birth);
    assert_int_equal(accounts.ledger->object_bytes, 70);
    assert_int_equal(use.live.values[use.live.count - 1], 77);
}

static void accounts_that_nobody_claimed_are_added_up_at_the_close(void **state)
{
    (void)state;
    join(PARENT, 0, 500)->has_address_limit = true;
    join(OLDER, 0, 300), join(0, 0, 900);
    accounts.ledger->peak_tree_bytes = 700;
    accounts_final(&accounts, &tree);
    close_accounts(0);
    assert_true(use.peak_bytes == 500 && use.peak_tree_bytes == 700 && use.final_bytes == 500);
    assert_true(use.allocations == 2 && use.had_address_limit);
    assert_true(fcntl(accounts.fd, F_GETFD) < 0 && fcntl(accounts.handover, F_GETFD) < 0);
}

static void the_youngest_living_child_is_the_parents_to_know(void **state)
{
    (void)state;
    add(PARENT, 0);
    struct account *parent = join(PARENT, 0, 100);
    uint64_t older = add(OLDER, PARENT)->serial;
    add(YOUNGER, PARENT);
    uint64_t youngest = add(YOUNGER + 1, PARENT)->serial;
    struct member *sharer = tree_add(&tree, YOUNGER + 2, tree_find(&tree, PARENT), true);
    accounts_forked(&accounts, &tree, sharer);
    assert_true(sharer->own_pid.pid == YOUNGER + 2 && !inherited_find(&accounts.inherited, sharer));
    end(YOUNGER);
    assert_int_equal(parent->youngest_child, youngest);
    end(YOUNGER + 1);
    assert_int_equal(parent->youngest_child, older);
}

static void a_child_that_never_joined_passes_on_what_it_inherited(void **state)
{
    (void)state;
    add(PARENT, 0), join(PARENT, 0, 100), add(OLDER, PARENT), add(YOUNGER, OLDER);
    assert_int_equal(end(PARENT), 100);
    assert_int_equal(end(OLDER), 100);
    assert_int_equal(end(YOUNGER), 0);
}

static void frees(struct account *account, uint64_t birth, uint64_t bytes)
{
    account->live_bytes -= bytes;
    account->published_bytes -= bytes;
    account->freed[0].birth = birth;
    account->freed[0].bytes = bytes;
}

static void a_child_never_has_what_was_freed_before_its_fork(void **state)
{
    (void)state;
    add(PARENT, 0);
    struct account *parent = join(PARENT, 0, 100);
    add(OLDER, PARENT);
    frees(parent, 0, 60);
    add(YOUNGER, PARENT);
    assert_int_equal(end(OLDER), 40);
}

static void frees_that_were_not_yet_taken_count_at_either_end(void **state)
{
    (void)state;
    add(PARENT, 0);
    struct account *parent = join(PARENT, 0, 100);
    uint64_t older = add(OLDER, PARENT)->serial;
    add(YOUNGER, PARENT);
    frees(parent, older, 30); /* made between the forks */
    assert_int_equal(end(YOUNGER), 70);
    frees(parent, 0, 20);
    assert_int_equal(end(PARENT), 70);
    assert_int_equal(end(OLDER), 0);
}

static void a_program_that_a_parent_execs_has_no_children(void **state)
{
    (void)state;
    add(PARENT, 0), join(PARENT, 0, 100), add(OLDER, PARENT);
    accounts_ended(&accounts, &tree, tree_find(&tree, PARENT));
    tree_exec(&tree, tree_find(&tree, PARENT), "/second");
    tree_find(&tree, PARENT)->own_pid.pid = PARENT;
    struct account *second = join(PARENT, 0, 50);
    second->youngest_child = (uint32_t)tree_find(&tree, OLDER)->serial;
    assert_null(inherited_youngest(&accounts.inherited, &tree, tree_find(&tree, PARENT)));
    assert_int_equal(end(OLDER), 50);
    assert_int_not_equal(second->youngest_child, 0);
}

static void a_share_that_lags_below_zero_is_made_good_at_the_end(void **state)
{
    (void)state;
    add(PARENT, 0);
    struct account *parent = join(PARENT, 0, 100);
    add(OLDER, PARENT);
    frees(parent, 0, 90);
    parent->published_bytes -= 15;
    accounts.ledger->tree_bytes -= 15;
    assert_int_equal(end(PARENT), 90);
}

static uint64_t parent_frees(uint64_t birth, uint64_t bytes)
{
    return inherited_parent_freed(&accounts.inherited, &tree, tree_find(&tree, PARENT),
                                  (struct freed_blocks){birth, bytes});
}

static uint64_t child_keeps(pid_t pid, uint64_t bytes)
{
    return inherited_child_freed(&accounts.inherited, &tree, tree_find(&tree, pid), bytes);
}

static void a_child_holds_only_older_blocks_and_no_more_than_it_got(void **state)
{
    (void)state;
    add(PARENT, 0), join(PARENT, 0, 100), add(OLDER, PARENT);
    uint64_t serial = add(YOUNGER, PARENT)->serial;
    assert_int_equal(parent_frees(serial, 5), 5);
    assert_int_equal(parent_frees(serial - 1, 30), 0);
    assert_int_equal(parent_frees(0, 20), 0);
    assert_int_equal(parent_frees(0, 60), 10);
    assert_int_equal(inherited_find(&accounts.inherited, tree_find(&tree, YOUNGER))->freed.count,
                     2);
    assert_int_equal(inherited_end(&accounts.inherited, &tree, tree_find(&tree, YOUNGER), 7), 37);
}

static void what_a_child_frees_passes_once_to_its_older_sibling(void **state)
{
    (void)state;
    add(PARENT, 0), join(PARENT, 0, 100), add(OLDER, PARENT), add(YOUNGER, PARENT);
    parent_frees(0, 60);
    assert_int_equal(child_keeps(YOUNGER, 120), 0);
    assert_int_equal(child_keeps(YOUNGER, 75) + child_keeps(YOUNGER, 75), 0);
    assert_int_equal(child_keeps(OLDER, 0), 25);
    assert_int_equal(parent_frees(0, 50), 10);
    assert_int_equal(child_keeps(YOUNGER, 0), 0);
    assert_int_equal(child_keeps(OLDER, 0), 75);
}

static void blocks_of_every_age_go_with_their_only_holder(void **state)
{
    (void)state;
    add(PARENT, 0), join(PARENT, 0, 100), add(OLDER, PARENT), add(YOUNGER, PARENT);
    end(OLDER);
    parent_frees(0, 10), parent_frees(1, 20);
    assert_int_equal(child_keeps(YOUNGER, 0), 30);
}

static void a_tick_never_finds_less_than_is_live(void **state)
{
    (void)state;
    struct observer observer = accounts_observer(&accounts);
    add(PARENT, 0), join(PARENT, 0, 10), join(0, 0, 99);
    observer.tick(observer.context, &tree);
    assert_int_equal(use.live.values[use.live.count - 1], 10);
}

static void the_observer_passes_each_event_on(void **state)
{
    (void)state;
    struct observer observer = accounts_observer(&accounts);
    observer.began(observer.context, &tree, tree_add(&tree, PARENT, NULL, false));
    struct account *parent = join(PARENT, 0, 100);
    observer.sandboxing(observer.context, tree_find(&tree, PARENT));
    struct member *child = tree_add(&tree, OLDER, tree_find(&tree, PARENT), false);
    observer.forked(observer.context, &tree, child);
    assert_true(parent->is_sandboxed && parent->youngest_child);
    frees(parent, 0, 60);
    join(OLDER, 90, 0);
    observer.releasing(observer.context, &tree, child);
    assert_int_equal(accounts.ledger->tree_bytes, 90);
    child->resident_bytes = 1;
    observer.ending(observer.context, &tree, child);
    observer.final(observer.context, &tree);
    observer.ended(observer.context, &tree, child);
    assert_true(accounts.split_rss_bytes == 1 && use.final_bytes == 90 && use.allocations == 1);
}

static void the_pauses_tell_the_probe_when_to_ask(void **state)
{
    (void)state;
    struct ledger *ledger = accounts.ledger;
    struct pauses pauses = {ledger}, none = {0};
    assert_int_equal(ledger->pause_from_bytes, UINT64_MAX);
    pauses_expect(&pauses, 5), pauses_end(&pauses, 6);
    assert_true(ledger->pause_from_bytes == 5 && ledger->footprint_bytes == 6);
    ledger->tree_bytes = 7;
    ledger->object_bytes = 10;
    assert_int_equal(pauses_heap_bytes(&pauses), 17);
    pauses_expect(&none, 5), pauses_end(&none, 6);
    assert_false(pauses_notice(&none) || pauses_heap_bytes(&none));
}

static void the_end_of_a_pause_wakes_all_who_wait(void **state)
{
    (void)state;
    struct pauses pauses = {accounts.ledger};
    pid_t children[2];
    for (size_t i = 0; i < LENGTH(children); i++) {
        if (!(children[i] = fork_tied())) {
            pauses.ledger->pauses_asked++;
            _exit(syscall(SYS_futex, &pauses.ledger->pauses_ended, FUTEX_WAIT, 0, NULL) &&
                  errno != EAGAIN);
        }
        while (pauses.ledger->pauses_asked == i || proc_state(children[i]) != 'S')
            usleep(100);
    }
    assert_true(pauses_notice(&pauses));
    pauses_end(&pauses, 0);
    assert_true(next_status(children[0]) == 0 && next_status(children[1]) == 0);
}

static void a_tick_hands_the_ledger_to_every_member_that_waits(void **state)
{
    (void)state;
    struct path path = file_path_of_fd(accounts.fd);
    struct sockaddr_un address = ledger_socket(path.text);
    int channels[] = {socket(AF_UNIX, SOCK_STREAM, 0), socket(AF_UNIX, SOCK_STREAM, 0)};
    for (size_t i = 0; i < LENGTH(channels); i++)
        assert_int_equal(connect(channels[i], (struct sockaddr *)&address, sizeof address), 0);
    add(getpid(), 0);
    accounts_tick(&accounts, &tree);
    for (size_t i = 0; i < LENGTH(channels); i++) {
        union descriptor_message control = {0};
        struct msghdr message = {.msg_iov = &(struct iovec){&(char){0}, 1},
                                 .msg_iovlen = 1,
                                 .msg_control = &control,
                                 .msg_controllen = sizeof control};
        int fd;
        assert_int_equal(recvmsg(channels[i], &message, MSG_DONTWAIT), 1);
        memcpy(&fd, CMSG_DATA(&control.header), sizeof fd);
        assert_true(file_is_same(file_path_of_fd(fd).text, path.text));
        assert_int_equal(recv(channels[i], &(char){0}, 1, MSG_DONTWAIT), 0);
        close(fd), close(channels[i]);
    }
    assert_int_equal(handover_open(path.text), -1); /* the name is taken */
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
                 {&jemalloc_allocator, 9, 16},
                 {&jemalloc_allocator, 33, 48},
                 {&tcmalloc_allocator, 129, 144},
                 {&tcmalloc_allocator, 257, 288},
                 {&tcmalloc_allocator, 240000, 245760},
                 {&tcmalloc_allocator, 256 * KIB + 1, 264 * KIB},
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

static void a_slab_is_as_long_as_its_allocator_makes_it(void **state)
{
    (void)state;
    const uint64_t page = (uint64_t)getpagesize();
    const struct {
        const struct allocator *allocator;
        uint64_t size, length;
    } known[] = {{&tcmalloc_allocator, 8, 8 * KIB},
                 {&tcmalloc_allocator, 1024, 8 * KIB},
                 {&tcmalloc_allocator, 1152, 16 * KIB},
                 {&tcmalloc_allocator, 2048, 16 * KIB},
                 {&tcmalloc_allocator, 3072, 16 * KIB},
                 {&tcmalloc_allocator, 6144, 24 * KIB},
                 {&tcmalloc_allocator, 8192, 16 * KIB},
                 {&tcmalloc_allocator, 256 * KIB, 256 * KIB},
                 {&jemalloc_allocator, 8, page},
                 {&jemalloc_allocator, 80, 5 * page},
                 {&jemalloc_allocator, 2 * page, 2 * page},
                 {&jemalloc_allocator, 7 * page / 2, 7 * page},
                 {&mimalloc_allocator, 128 * KIB, 128 * KIB}};
    for (size_t i = 0; i < LENGTH(known); i++) {
        uint64_t size = known[i].size, length = known[i].length;
        const struct heap_layout *layout = heap_layout_of(known[i].allocator);
        assert_range(layout->slab_of(&(struct live_block){GIB, 1, size}), GIB, GIB + length);
        /* Where each page starts with a block, nothing shows which is the first. */
        if (size & (size - 1))
            assert_range(
                layout->slab_of(&(struct live_block){GIB + (length / size - 1) * size, 1, size}),
                GIB, GIB + length);
    }
    const struct live_block large = {GIB, 1, 256 * KIB + 1}, empty = {GIB};
    assert_range(heap_layout_of(&tcmalloc_allocator)->slab_of(&large), 0, 0);
    assert_range(heap_layout_of(&tcmalloc_allocator)->slab_of(&empty), 0, 0);
    assert_range(heap_layout_of(&jemalloc_allocator)->slab_of(&empty), 0, 0);
}

static void only_glibc_lays_blocks_in_a_row_with_headers(void **state)
{
    (void)state;
    const struct allocator unknown = {"unknown"},
                           *others[] = {&jemalloc_allocator, &tcmalloc_allocator,
                                        &mimalloc_allocator, &unknown};
    const struct heap_layout *glibc = heap_layout_of(&glibc_allocator);
    const struct live_block block = {GIB + 48, 20, 24}, object = {GIB, 20, 24, .is_object = true};
    for (size_t i = 0; i < LENGTH(others); i++) {
        const struct heap_layout *layout = heap_layout_of(others[i]);
        assert_true(!layout->is_contiguous && layout->owns(&(struct region){GIB + MIB}));
        assert_range(heap_layout_extent(layout, &block), GIB + 48, GIB + 72);
    }
    assert_true(glibc->is_contiguous && glibc->owns(&(struct region){MIB, .name = "[heap]"}));
    assert_true(glibc->owns(&(struct region){64 * MIB, .flags = " nr "}));
    assert_false(glibc->owns(&(struct region){32 * MIB, .flags = " nr "}));
    assert_range(heap_layout_extent(glibc, &block), GIB + 40, GIB + 72);
    assert_range(heap_layout_extent(glibc, &object), GIB, GIB + 24);
    assert_range(glibc->slab_of(&block), 0, 0);
    assert_range(heap_layout_of(&unknown)->slab_of(&block), 0, 0);
    assert_int_equal(heap_layout_of(&unknown)->cost_of(33), 48);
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
        ON_A_NEW_LEDGER(the_trend_has_blocks_and_objects_until_the_server_is_stopped),
        cmocka_unit_test(growth_is_taken_from_halfway_after_a_server_is_ready),
        ON_A_NEW_LEDGER(a_pause_that_is_asked_during_a_reading_waits_for_the_next),
        ON_A_NEW_LEDGER(the_ledger_is_handed_only_to_the_tree),
        ON_A_NEW_LEDGER(an_unknown_namespace_matches_any),
        ON_A_NEW_LEDGER(a_child_has_its_familys_probe_until_it_joins),
        ON_A_NEW_LEDGER(a_probe_that_is_only_out_of_room_still_has_its_blocks),
        ON_A_NEW_LEDGER(each_missed_process_has_its_reason),
        ON_A_NEW_LEDGER(a_closed_account_is_as_good_as_new),
        ON_A_NEW_LEDGER(accounts_that_nobody_claimed_are_added_up_at_the_close),
        ON_A_NEW_LEDGER(the_youngest_living_child_is_the_parents_to_know),
        ON_A_NEW_LEDGER(a_child_that_never_joined_passes_on_what_it_inherited),
        ON_A_NEW_LEDGER(a_child_never_has_what_was_freed_before_its_fork),
        ON_A_NEW_LEDGER(frees_that_were_not_yet_taken_count_at_either_end),
        ON_A_NEW_LEDGER(a_program_that_a_parent_execs_has_no_children),
        ON_A_NEW_LEDGER(a_share_that_lags_below_zero_is_made_good_at_the_end),
        ON_A_NEW_LEDGER(a_child_holds_only_older_blocks_and_no_more_than_it_got),
        ON_A_NEW_LEDGER(what_a_child_frees_passes_once_to_its_older_sibling),
        ON_A_NEW_LEDGER(blocks_of_every_age_go_with_their_only_holder),
        ON_A_NEW_LEDGER(a_tick_never_finds_less_than_is_live),
        ON_A_NEW_LEDGER(the_observer_passes_each_event_on),
        ON_A_NEW_LEDGER(the_pauses_tell_the_probe_when_to_ask),
        ON_A_NEW_LEDGER(the_end_of_a_pause_wakes_all_who_wait),
        ON_A_NEW_LEDGER(a_tick_hands_the_ledger_to_every_member_that_waits),
        ON_A_NEW_LEDGER(each_mapping_is_told_by_its_marks),
        cmocka_unit_test(a_block_costs_its_size_class),
        cmocka_unit_test(a_block_has_its_header_and_pins_its_slab),
        cmocka_unit_test(a_slab_is_as_long_as_its_allocator_makes_it),
        cmocka_unit_test(only_glibc_lays_blocks_in_a_row_with_headers),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
