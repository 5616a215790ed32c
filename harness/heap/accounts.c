#include "heap/accounts.h"

#include "base/file.h"
#include "base/text.h"
#include "heap/handover.h"

#include <elf.h>
#include <errno.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

/* A process that never held more can hardly have got past the loader. */
#define LOADER_BYTES MIB

/* RSS is split into parts again once it has grown by these fractions. */
enum {
    TICK_SPLIT_SHARE = 100,
    RELEASE_SPLIT_SHARE = 50, /* the process waits meanwhile */
    TIDYING_SHARE = 30        /* freeing everything may itself raise RSS by this fraction */
};

#define accounts_for_each(account_, ledger)                                                      \
    for (struct account *account_ = (ledger)->accounts; /* NOLINT(bugprone-macro-parentheses) */ \
         (account_) < (ledger)->accounts + MIN((ledger)->accounts_used, LEDGER_ACCOUNTS);        \
         (account_)++)

bool accounts_open(struct accounts *accounts, struct heap_use *use, bool records_stacks,
                   struct error *error)
{
    *accounts = (struct accounts){use, .fd = memfd_create(LEDGER_NAME, MFD_CLOEXEC), .handover = -1,
                                  .inherited = inherited_new()};
    uint64_t size = records_stacks ? PLACE_LOG_OFFSET + PLACE_LOG_BYTES : LEDGER_BYTES;
    void *mapped =
        accounts->fd < 0 || ftruncate(accounts->fd, (off_t)size) != 0
            ? MAP_FAILED
            : mmap(NULL, LEDGER_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, accounts->fd, 0);
    if (mapped == MAP_FAILED)
        return fail_measurement(error, "cannot share memory with the probe: %s", strerror(errno));
    accounts->ledger = mapped;
    accounts->ledger->records_stacks = records_stacks;
    accounts->ledger->pause_from_bytes = UINT64_MAX;
    accounts->snapshots = (struct snapshots){mapped, accounts->fd, use->stacks};
    accounts->handover = handover_open(file_path_of_fd(accounts->fd).text);
    return true;
}

/* `member` may be NULL. */
static struct account *account_of(const struct accounts *accounts, const struct member *member)
{
    if (!member)
        return NULL;
    accounts_for_each(account, accounts->ledger) {
        if (account->pid && account->pid == member->own_pid.pid &&
            (account->pid_space == member->own_pid.space || !account->pid_space ||
             !member->own_pid.space))
            return account;
    }
    return NULL;
}

static bool is_counted(const struct account *account)
{
    return account->is_proven && !account->trouble[0];
}

struct probed_process accounts_find_probe(const struct accounts *accounts, const struct tree *tree,
                                          const struct member *member)
{
    const struct account *own = account_of(accounts, member), *account = own;
    /* A child that has not joined yet has its relatives' probe, at the same address. */
    tree_for_each(other, tree) {
        if (!account && other->family == member->family)
            account = account_of(accounts, other);
    }
    if (!account)
        return (struct probed_process){0};
    return (struct probed_process){
        account->tables,
        account->is_proven && (!account->trouble[0] || same_text(account->trouble, OUT_OF_ROOM)),
        own};
}

void accounts_began(struct member *member)
{
    struct resident resident;
    struct stat status;
    pid_t pid = member->pid;
    member->own_pid = proc_own_pid(pid);
    proc_resident(pid, &resident);
    bool is_readable = proc_auxv(pid, AT_PAGESZ);
    if (proc_auxv(pid, AT_SECURE) || (stat(path_of("/proc/%d/exe", (int)pid).text, &status) == 0 &&
                                      status.st_mode & S_ISUID && status.st_uid != getuid()))
        member->obstacle = "it is setuid or has capabilities";
    else if (is_readable && !proc_auxv(pid, AT_BASE))
        member->obstacle = "it is statically linked, or for another word size";
    else if (!proc_may_have_variable(pid, LEDGER_VARIABLE, "") ||
             !proc_may_have_variable(pid, "LD_PRELOAD", "probe"))
        member->obstacle = "LD_PRELOAD or " LEDGER_VARIABLE " was dropped from its environment";
    else if (resident.user != getuid())
        member->obstacle = "it was started as another user";
}

/* NULL once the program that forked it has ended. */
static const struct member *parent_of(const struct tree *tree, const struct member *child)
{
    const struct member *parent = tree_find(tree, child->parent);
    return parent && parent->family == child->family ? parent : NULL;
}

/* Takes what a process has freed since the last look, and its children still have. */
static struct account *take_freed(struct accounts *accounts, const struct tree *tree,
                                  const struct member *member)
{
    struct account *account = account_of(accounts, member);
    for (size_t i = 0; account && i < FREED_SLOTS; i++) {
        struct freed *slot = &account->freed[i];
        if (slot->bytes)
            accounts->ledger->tree_bytes -= inherited_parent_freed(
                &accounts->inherited, tree, member,
                (struct freed_blocks){slot->birth, atomic_exchange(&slot->bytes, 0)});
    }
    return account;
}

static void take_childs_frees(struct accounts *accounts, const struct tree *tree,
                              const struct member *child)
{
    const struct account *account = account_of(accounts, child);
    take_freed(accounts, tree, parent_of(tree, child));
    if (account)
        accounts->ledger->tree_bytes -=
            inherited_child_freed(&accounts->inherited, tree, child, account->inherited_bytes);
}

void accounts_forked(struct accounts *accounts, struct tree *tree, struct member *child)
{
    child->own_pid = proc_own_pid(child->pid);
    if (child->shares_parents_memory)
        return;
    struct account *parents = take_freed(accounts, tree, parent_of(tree, child));
    const struct inherited_heap *heap =
        inherited_find(&accounts->inherited, parent_of(tree, child));
    if (parents || heap)
        inherited_add(&accounts->inherited, child, parents ? parents->live_bytes : heap->bytes);
    if (parents)
        parents->youngest_child = (uint32_t)child->serial;
}

static void leave_tree(struct accounts *accounts, const struct tree *tree,
                       const struct member *member)
{
    const struct member *parent =
        inherited_find(&accounts->inherited, member) ? parent_of(tree, member) : NULL;
    struct account *parents = take_freed(accounts, tree, parent);
    const struct account *account = take_freed(accounts, tree, member);
    /* What was published lags, so it may be less than was left to children. */
    int64_t share = account ? (int64_t)account->published_bytes : 0;
    accounts->ledger->tree_bytes -=
        inherited_end(&accounts->inherited, tree, member, (uint64_t)MAX(share, 0)) +
        (uint64_t)MIN(share, 0);
    if (parents && parents->youngest_child == (uint32_t)member->serial) {
        const struct inherited_heap *heap = inherited_youngest(&accounts->inherited, tree, parent);
        parents->youngest_child = heap ? (uint32_t)heap->serial : 0;
    }
}

static void close_account(struct accounts *accounts, struct account *account)
{
    struct heap_use *use = accounts->use;
    bool records_stacks = accounts->ledger->records_stacks;
    if (is_counted(account) && records_stacks)
        use->peak_bytes = MAX(use->peak_bytes, snapshots_take_peak(&accounts->snapshots, account));
    else if (is_counted(account))
        use->peak_bytes = MAX(use->peak_bytes, account->peak_bytes);
    use->allocations += is_counted(account) ? account->allocations : 0;
    use->had_address_limit |= account->has_address_limit;
    if (records_stacks)
        snapshots_close_journal(&accounts->snapshots, account);
    accounts->ledger->object_bytes -= account->object_bytes;
    account->pid = 0;
    memset(account, 0, offsetof(struct account, is_taken));
    account->has_journal = account->has_partial_journal = account->is_sandboxed = false;
    account->is_taken = false;
}

static void note_uncounted(struct program_use *program, const struct member *member,
                           const char *reason)
{
    program->uncounted_processes++;
    program->uncounted_bytes = MAX(program->uncounted_bytes, member->peak_private_bytes);
    text_format(program->trouble, sizeof program->trouble, "%.*s", TROUBLE_MAX - 1, reason);
}

void accounts_ended(struct accounts *accounts, struct tree *tree, const struct member *member)
{
    struct program_use *program = tree_program(tree, member);
    struct account *account = account_of(accounts, member);
    if (account && !is_counted(account)) {
        note_uncounted(program, member,
                       account->trouble[0] ? account->trouble
                                           : "it ended before the probe could start");
    } else if (account) {
        program->peak_heap_bytes = MAX(program->peak_heap_bytes, account->peak_bytes);
        timeline_add(&accounts->use->live, tree_elapsed_ms(tree), account->recent_peak_bytes);
    } else if (member->obstacle && !member->shares_parents_memory) {
        note_uncounted(program, member, member->obstacle);
    } else if (!inherited_find(&accounts->inherited, member) &&
               member->peak_private_bytes > LOADER_BYTES) {
        note_uncounted(program, member,
                       "the probe could not join it, as happens in a sandbox or "
                       "under a tight limit on address space");
    }
    leave_tree(accounts, tree, member);
    if (account)
        close_account(accounts, account);
}

/* A block that is being given back is no longer counted, but is still resident. */
static uint64_t recent_peak_heap(const struct account *account)
{
    uint64_t earlier = MAX(account->last_seen_bytes, account->recent_peak_bytes);
    return MAX(earlier, account->live_bytes);
}

static void split_rss(struct accounts *accounts, const struct member *member, uint64_t margin)
{
    if (member->resident_bytes <= accounts->split_rss_bytes + margin ||
        member->shares_parents_memory)
        return;
    const struct account *account = account_of(accounts, member);
    struct rss_parts parts = rss_parts_read(member->live_thread, member->resident.shared_bytes);
    /* The heap is read second, as it may grow meanwhile. */
    if (account && is_counted(account)) {
        parts.heap = recent_peak_heap(account);
        parts.heap = MIN(parts.heap, parts.allocator_overhead);
        parts.allocator_overhead -= parts.heap;
    } else { /* nothing tells an allocator's memory from the rest */
        parts.other_anonymous += parts.allocator_overhead;
        parts.allocator_overhead = 0;
    }
    accounts->split_rss_bytes = member->resident_bytes;
    /* RSS often stays at its peak while a program frees everything, which would hide the heap. */
    uint64_t sum = rss_parts_sum(&parts), best = rss_parts_sum(&accounts->use->parts);
    if (sum > best + (parts.heap < accounts->use->parts.heap ? best / TIDYING_SHARE : 0))
        accounts->use->parts = parts;
}

/* A split walks the page tables, so far below the expected peak each only halves the distance. */
static uint64_t tick_margin(const struct accounts *accounts)
{
    uint64_t distance =
        subtract_saturating(accounts->expected_rss_bytes, rss_parts_sum(&accounts->use->parts));
    return MAX(accounts->split_rss_bytes / TICK_SPLIT_SHARE, distance / 2);
}

void accounts_releasing(struct accounts *accounts, const struct tree *tree,
                        const struct member *member)
{
    if (inherited_find(&accounts->inherited, member))
        take_childs_frees(accounts, tree, member);
    split_rss(accounts, member, accounts->split_rss_bytes / RELEASE_SPLIT_SHARE);
}

void accounts_sandboxing(struct accounts *accounts, const struct member *member)
{
    struct account *account = account_of(accounts, member);
    if (account)
        account->is_sandboxed = true;
}

void accounts_ending(struct accounts *accounts, const struct member *member)
{
    split_rss(accounts, member, 0);
}

void accounts_tick(struct accounts *accounts, struct tree *tree)
{
    uint64_t elapsed_ms = tree_elapsed_ms(tree);
    handover_serve(accounts->handover, accounts->fd, tree);
    if (accounts->is_server && accounts->ledger->records_stacks)
        snapshots_tick(&accounts->snapshots, tree_seconds(tree), tree->load_seconds);
    tree_for_each(member, tree) {
        const struct inherited_heap *heap = inherited_find(&accounts->inherited, member);
        if (heap && heap->freed.count)
            take_childs_frees(accounts, tree, member);
    }
    if (!tree->is_past_final && !tree->was_told_to_stop)
        trend_add(&accounts->use->growth, tree_seconds(tree),
                  (double)ledger_held_bytes(accounts->ledger));
    accounts->use->has_objects |= accounts->ledger->object_bytes > 0;
    /* First, while the last look's peak is still known. */
    tree_for_each(member, tree)
        split_rss(accounts, member, tick_margin(accounts));
    accounts_for_each(account, accounts->ledger) {
        if (!account->pid || !is_counted(account))
            continue;
        uint64_t live = account->live_bytes,
                 recent = atomic_exchange(&account->recent_peak_bytes, live);
        account->last_seen_bytes = MAX(recent, live);
        timeline_add(&accounts->use->live, elapsed_ms, account->last_seen_bytes);
    }
}

void accounts_final(struct accounts *accounts, const struct tree *tree)
{
    const struct account *largest = NULL;
    accounts_for_each(account, accounts->ledger) {
        if (account->pid && is_counted(account) &&
            (!largest || account->live_bytes > largest->live_bytes))
            largest = account;
    }
    if (!largest)
        return;
    accounts->use->final_bytes = largest->live_bytes;
    if (accounts->ledger->records_stacks)
        snapshots_take_end(&accounts->snapshots);
    if (accounts->ledger->records_stacks && accounts->is_server)
        snapshots_final(&accounts->snapshots, tree_seconds(tree));
}

void accounts_close(struct accounts *accounts, double ready_seconds)
{
    struct ledger *ledger = accounts->ledger;
    if (ledger) {
        accounts_for_each(account, ledger) {
            if (account->pid)
                close_account(accounts, account);
        }
        accounts->use->peak_tree_bytes = MAX(ledger->peak_tree_bytes, accounts->use->peak_bytes);
        if (ledger->records_stacks)
            snapshots_finish(&accounts->snapshots, accounts->use->peak_bytes, ready_seconds);
        munmap(ledger, LEDGER_BYTES);
        file_close(accounts->handover);
    }
    inherited_free(&accounts->inherited);
    file_close(accounts->fd);
}
