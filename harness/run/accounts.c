#include "run/accounts.h"

#include "base/file.h"
#include "base/text.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

/* A process that never held more can hardly have got past the loader. */
#define LOADER_BYTES MIB

#define accounts_for_each(account_, ledger)                                                      \
    for (struct account *account_ = (ledger)->accounts; /* NOLINT(bugprone-macro-parentheses) */ \
         (account_) < (ledger)->accounts + MIN((ledger)->accounts_used, LEDGER_ACCOUNTS);        \
         (account_)++)

bool accounts_open(struct accounts *accounts, struct heap_use *use, bool records_stacks,
                   struct error *error)
{
    *accounts = (struct accounts){use, .fd = memfd_create(LEDGER_NAME, MFD_CLOEXEC)};
    uint64_t size = LEDGER_BYTES + (records_stacks ? LEDGER_JOURNALS * JOURNAL_BYTES : 0);
    void *mapped =
        accounts->fd < 0 || ftruncate(accounts->fd, (off_t)size) != 0
            ? MAP_FAILED
            : mmap(NULL, LEDGER_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, accounts->fd, 0);
    if (mapped == MAP_FAILED)
        return fail_measurement(error, "cannot share memory with the probe: %s", strerror(errno));
    accounts->ledger = mapped;
    accounts->ledger->records_stacks = records_stacks;
    return true;
}

static struct account *account_of(const struct accounts *accounts, pid_t pid)
{
    accounts_for_each(account, accounts->ledger) {
        if (account->pid == pid)
            return account;
    }
    return NULL;
}

void accounts_began(struct member *member)
{
    struct resident resident;
    struct stat status;
    pid_t pid = member->pid;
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

static void close_journal(struct accounts *accounts, const struct account *account, bool is_wanted)
{
    int32_t index = account->journal;
    bool has_one = index >= 0 && index < LEDGER_JOURNALS;
    off_t offset = (off_t)(LEDGER_BYTES + (has_one ? (size_t)index : 0) * JOURNAL_BYTES);
    if (is_wanted) {
        void *journal =
            has_one ? mmap(NULL, JOURNAL_BYTES, PROT_READ, MAP_SHARED, accounts->fd, offset) : NULL;
        if (journal == MAP_FAILED)
            heap_checked(NULL);
        raw_profile_from_journal(&accounts->use->stacks, journal, account->peak_bytes);
        /* The two differ only if the process was killed between counting a block here and there. */
        if (journal) {
            accounts->use->peak_bytes = ((const struct journal *)journal)->peak[POOL_HEAP];
            munmap(journal, JOURNAL_BYTES);
        }
    }
    if (has_one && fallocate(accounts->fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, offset,
                             JOURNAL_BYTES) == 0)
        accounts->ledger->is_journal_taken[index] = false;
}

/*
 * What its children still hold of a process's blocks stays in the tree's heap, with one of them.
 * `youngest` may be NULL; a daemon's parent often ends before that child has opened its account.
 */
static void leave_tree(struct ledger *ledger, struct account *closed, struct member *youngest)
{
    uint64_t share = atomic_exchange(&closed->published_bytes, 0) + closed->adopted_bytes;
    struct account *heir = NULL;
    accounts_for_each(child, ledger) {
        if (child->pid && child->parent == closed->pid &&
            (!heir || child->inherited_bytes > heir->inherited_bytes))
            heir = child;
    }
    uint64_t held = heir ? heir->inherited_bytes : youngest ? closed->forked_bytes : 0;
    uint64_t kept = MIN(share, held);
    ledger->tree_bytes -= share - kept;
    if (!heir) {
        if (youngest)
            youngest->adopted_bytes += kept;
        return;
    }
    heir->adopted_bytes += kept;
    accounts_for_each(child, ledger) {
        if (child->pid && child->parent == closed->pid)
            child->parent = child == heir ? closed->parent : heir->pid;
    }
}

static void close_account(struct accounts *accounts, struct account *account,
                          struct member *youngest)
{
    struct heap_use *use = accounts->use;
    bool is_counted = !account->trouble[0];
    bool is_largest =
        is_counted && (account->peak_bytes > use->peak_bytes || !use->stacks.amount_count);
    if (is_counted) {
        use->peak_bytes = MAX(use->peak_bytes, account->peak_bytes);
        use->allocations += account->allocations;
    }
    use->had_address_limit |= account->has_address_limit;
    if (accounts->ledger->records_stacks)
        close_journal(accounts, account, is_largest);
    leave_tree(accounts->ledger, account, youngest);
    account->pid = 0;
    account->recent_peak_bytes = account->last_seen_bytes = 0;
    account->adopted_bytes = account->forked_bytes = 0;
    account->is_taken = false;
}

static void note_uncounted(struct program_use *program, const struct member *member,
                           const char *reason)
{
    program->uncounted_processes++;
    program->uncounted_bytes = MAX(program->uncounted_bytes, member->peak_private_bytes);
    text_format(program->trouble, sizeof program->trouble, "%.*s", TROUBLE_MAX - 1, reason);
}

static struct member *youngest_copy_of(const struct tree *tree, pid_t parent)
{
    struct member *youngest = NULL;
    tree_for_each(member, tree) {
        if (member->parent == parent && !member->shares_parents_memory &&
            (!youngest || member->serial > youngest->serial))
            youngest = member;
    }
    return youngest;
}

void accounts_ended(struct accounts *accounts, struct tree *tree, const struct member *member)
{
    struct program_use *program = tree_program(tree, member);
    struct account *account = account_of(accounts, member->pid);
    if (account && account->trouble[0]) {
        note_uncounted(program, member, account->trouble);
    } else if (account) {
        program->peak_heap_bytes = MAX(program->peak_heap_bytes, account->peak_bytes);
        timeline_add(&accounts->use->live, tree_elapsed_ms(tree), account->recent_peak_bytes);
    } else if (member->obstacle && !member->shares_parents_memory) {
        note_uncounted(program, member, member->obstacle);
    } else if (member->peak_private_bytes > LOADER_BYTES) {
        note_uncounted(program, member,
                       "the probe could not join it, as happens in a sandbox or "
                       "under a tight limit on address space");
    }
    if (account) {
        account->adopted_bytes += member->adopted_bytes;
        close_account(accounts, account, youngest_copy_of(tree, member->pid));
    } else {
        accounts->ledger->tree_bytes -= member->adopted_bytes;
    }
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
    const struct account *account = account_of(accounts, member->pid);
    struct rss_parts parts = rss_parts_read(member->live_thread, member->resident.shared_bytes);
    /* The heap is read second, as it may grow meanwhile. */
    if (account && !account->trouble[0]) {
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
    if (sum > best + (parts.heap < accounts->use->parts.heap ? best / 30 : 0))
        accounts->use->parts = parts;
}

/* The process waits meanwhile, so the steps are larger than a tick's. */
void accounts_releasing(struct accounts *accounts, const struct member *member)
{
    split_rss(accounts, member, accounts->split_rss_bytes / 50);
}

void accounts_ending(struct accounts *accounts, const struct member *member)
{
    split_rss(accounts, member, 0);
}

void accounts_tick(struct accounts *accounts, struct tree *tree)
{
    uint64_t elapsed_ms = tree_elapsed_ms(tree);
    /* First, while the last look's peak is still known. */
    tree_for_each(member, tree)
        split_rss(accounts, member, accounts->split_rss_bytes / 100);
    accounts_for_each(account, accounts->ledger) {
        if (!account->pid || account->trouble[0])
            continue;
        uint64_t live = account->live_bytes,
                 recent = atomic_exchange(&account->recent_peak_bytes, live);
        account->last_seen_bytes = MAX(recent, live);
        timeline_add(&accounts->use->live, elapsed_ms, account->last_seen_bytes);
    }
}

void accounts_final(struct accounts *accounts)
{
    accounts_for_each(account, accounts->ledger) {
        if (account->pid && !account->trouble[0])
            accounts->use->final_bytes = MAX(accounts->use->final_bytes, account->live_bytes);
    }
}

void accounts_close(struct accounts *accounts)
{
    struct ledger *ledger = accounts->ledger;
    if (ledger) {
        accounts_for_each(account, ledger) {
            if (account->pid)
                close_account(accounts, account, NULL);
        }
        accounts->use->peak_tree_bytes = MAX(ledger->peak_tree_bytes, accounts->use->peak_bytes);
        munmap(ledger, LEDGER_BYTES);
    }
    file_close(accounts->fd);
}
