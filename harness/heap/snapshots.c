#include "heap/snapshots.h"

#include "base/file.h"

#include <fcntl.h>
#include <sys/mman.h>

static uint64_t offset_of(const struct snapshots *snapshots, const struct account *account)
{
    return journal_offset((uint64_t)(account - snapshots->ledger->accounts));
}

static const void *map(const struct snapshots *snapshots, uint64_t offset, size_t size)
{
    void *mapped = mmap(NULL, size, PROT_READ, MAP_SHARED, snapshots->fd, (off_t)offset);
    return heap_checked(mapped == MAP_FAILED ? NULL : mapped);
}

static void add(struct snapshots *snapshots, struct raw_profile *profile,
                const struct account *account, enum journal_view view)
{
    const struct journal *journal = map(snapshots, offset_of(snapshots, account), JOURNAL_BYTES);
    raw_profile_add_journal(profile, journal, view, snapshots->tree_peak_bytes);
    munmap((void *)journal, JOURNAL_BYTES);
}

static bool has_whole_journal(const struct account *account)
{
    return account->has_journal && !account->has_partial_journal;
}

uint64_t snapshots_take_peak(struct snapshots *snapshots, const struct account *account)
{
    struct raw_profile *profile = &snapshots->taken[SNAPSHOT_PEAK];
    struct journal head;
    if (!has_whole_journal(account) || file_read_at(snapshots->fd, &head, sizeof head,
                                                    offset_of(snapshots, account)) != sizeof head)
        return account->peak_bytes;
    /* The two differ only if it was killed or forked between counting a block here and there. */
    if (head.peak[POOL_HEAP] > snapshots->peak_bytes || !profile->amount_count) {
        snapshots->peak_bytes = head.peak[POOL_HEAP];
        raw_profile_restart(profile);
        add(snapshots, profile, account, VIEW_ALL);
    }
    return head.peak[POOL_HEAP];
}

void snapshots_take_end(struct snapshots *snapshots)
{
    const struct ledger *ledger = snapshots->ledger;
    const struct account *largest = NULL;
    for (size_t i = 0; i < MIN(ledger->accounts_used, LEDGER_ACCOUNTS); i++) {
        const struct account *account = &ledger->accounts[i];
        if (account->pid && has_whole_journal(account) && !account->trouble[0] &&
            (!largest || account->live_bytes > largest->live_bytes))
            largest = account;
    }
    raw_profile_restart_with(&snapshots->taken[SNAPSHOT_END], &exit_space, 1);
    if (largest)
        add(snapshots, &snapshots->taken[SNAPSHOT_END], largest, VIEW_NOW);
}

void snapshots_close_journal(struct snapshots *snapshots, const struct account *account)
{
    struct raw_profile *tree = &snapshots->taken[SNAPSHOT_TREE];
    if (snapshots->tree_peak_bytes != snapshots->ledger->peak_tree_bytes || !tree->amount_count)
        raw_profile_restart_with(tree, &inuse_space, 1);
    snapshots->tree_peak_bytes = snapshots->ledger->peak_tree_bytes;
    if (account->has_journal)
        add(snapshots, tree, account, VIEW_OWN_AT_TREE_PEAK);
    fallocate(snapshots->fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE,
              (off_t)offset_of(snapshots, account), JOURNAL_BYTES);
}

static void take_all(struct snapshots *snapshots, struct raw_profile *profile)
{
    const struct ledger *ledger = snapshots->ledger;
    raw_profile_restart_with(profile, &growth_space, 1);
    for (size_t i = 0; i < MIN(ledger->accounts_used, LEDGER_ACCOUNTS); i++)
        if (ledger->accounts[i].pid && ledger->accounts[i].has_journal)
            add(snapshots, profile, &ledger->accounts[i], VIEW_OWN_NOW);
}

void snapshots_tick(struct snapshots *snapshots, double seconds, double load_seconds)
{
    struct milestones *milestones = &snapshots->milestones;
    if (!snapshots->final_seconds && milestones_is_due(milestones, seconds, load_seconds))
        take_all(snapshots, &snapshots->along_the_way[milestones_add(milestones, seconds)]);
}

void snapshots_final(struct snapshots *snapshots, double seconds)
{
    snapshots->final_seconds = seconds;
    take_all(snapshots, &snapshots->taken[SNAPSHOT_GROWTH]);
}

static void take_growth(struct snapshots *snapshots, double ready_seconds)
{
    struct raw_profile *growth = &snapshots->taken[SNAPSHOT_GROWTH];
    size_t slot =
        milestones_halfway(&snapshots->milestones, ready_seconds, snapshots->final_seconds);
    if (slot == NO_MILESTONE) {
        raw_profile_restart_with(growth, &growth_space, 1);
        return;
    }
    raw_profile_subtract(growth, &snapshots->along_the_way[slot]);
    growth->seconds = snapshots->final_seconds - snapshots->milestones.seconds[slot];
}

void snapshots_list_modules(const struct snapshots *snapshots, struct raw_profile *profile)
{
    const struct module *modules = map(snapshots, LEDGER_BYTES, MODULES_BYTES);
    raw_profile_set_modules(profile, modules, MIN(snapshots->ledger->module_count, LEDGER_MODULES));
    munmap((void *)modules, MODULES_BYTES);
}

void snapshots_finish(struct snapshots *snapshots, uint64_t peak_bytes, double ready_seconds)
{
    struct raw_profile *peak = &snapshots->taken[SNAPSHOT_PEAK];
    if (peak_bytes && !peak->amount_count)
        raw_profile_restart(peak);
    if (peak_bytes > snapshots->peak_bytes)
        raw_profile_add_rest(peak, "(in a process that kept no stacks)",
                             peak_bytes - snapshots->peak_bytes);
    struct raw_profile *tree = &snapshots->taken[SNAPSHOT_TREE];
    uint64_t owned = raw_profile_total(tree), all = snapshots->tree_peak_bytes;
    /* The tree's figure lags a little, so a small difference is nobody's. */
    if (all > owned + all / 100)
        raw_profile_add_rest(tree, "(left in forked children by a parent that freed it or ended)",
                             all - owned);
    take_growth(snapshots, ready_seconds);
    for (enum snapshot snapshot = 0; snapshot < SNAPSHOTS; snapshot++)
        snapshots_list_modules(snapshots, &snapshots->taken[snapshot]);
    for (size_t slot = 0; slot < MILESTONES; slot++)
        raw_profile_free(&snapshots->along_the_way[slot]);
}
