/* Keeps this process's journal. */
#include "allocators/probe/probe.h"
#include "base/hash.h"

#include <dlfcn.h>
#include <errno.h>
#include <sched.h>
#include <sys/single_threaded.h>

enum {
    CHAINS = 1 << 17,
    OWN_FRAMES_MAX = 8,
    SPINS = 50,
    PATIENCE = 400
};

struct journal *journal;

static struct journal *journals, *childs_journal;
static uint32_t *chains; /* private, so that a fork need not copy them */
static int (*unwind)(void **frames, int most);
static struct range own_code;
static PER_THREAD unsigned times_locked;

void stacks_lock(void)
{
    if (times_locked++ || __libc_single_threaded || !journal)
        return;
    /* Looking before the first try would fetch the line twice; looking often takes it from its
     * holder. */
    for (unsigned tries = 0;
         atomic_exchange_explicit(&journal->is_locked, true, memory_order_acquire); tries++) {
        if (tries >= SPINS)
            sched_yield();
        for (int i = 0; i < PATIENCE; i++)
            atomic_signal_fence(memory_order_seq_cst);
    }
}

void stacks_unlock(void)
{
    if (!--times_locked && journal)
        atomic_store_explicit(&journal->is_locked, false, memory_order_release);
}

static struct journal *take_journal(void)
{
    for (size_t i = 0; i < LEDGER_JOURNALS; i++)
        if (!atomic_exchange(&ledger->is_journal_taken[i], true))
            return (struct journal *)((char *)journals + i * JOURNAL_BYTES);
    return NULL;
}

static inline struct journal_stack *stack_at(uint32_t id)
{
    return (struct journal_stack *)&journal->words[id];
}

void stacks_start(struct journal *all, uint64_t early_bytes)
{
    /* Privately, because it also exports the functions that C++ exceptions go through. */
    void *library = dlopen("libunwind.so.8", RTLD_NOW | RTLD_LOCAL);
    journals = all;
    chains = shadow_map(CHAINS * sizeof *chains);
    own_code = modules_range_of(&journal);
    if (!library || !FIND_FUNCTION(unwind, library, "unw_backtrace"))
        strcpy(ledger->profiling_trouble, "libunwind.so.8 is missing; install libunwind");
    else if (!journals || !chains)
        strcpy(ledger->profiling_trouble, "a limit on address space leaves no room for stacks");
    else
        journal = take_journal();
    if (!journal)
        return;
    journal->word_count = FIRST_STACK;
    stacks_charge(STACK_TOO_EARLY, POOL_HEAP, (int64_t)early_bytes, (int64_t)account->allocations);
    modules_record();
}

/* The parent makes the copy, because it goes on changing its own as soon as the fork is done. */
void stacks_before_fork(void)
{
    stacks_lock();
    childs_journal = journal ? take_journal() : NULL;
    if (!childs_journal)
        return;
    memcpy(childs_journal, journal,
           (size_t)((char *)&journal->modules[journal->module_count] - (char *)journal));
    memcpy(childs_journal->words, journal->words, journal->word_count * sizeof *journal->words);
}

void stacks_after_fork(bool is_child)
{
    if (is_child)
        journal = childs_journal;
    if (is_child && journal) {
        memcpy(journal->peak, journal->live, sizeof journal->peak);
        for (uint32_t id = 0; id < journal->word_count;
             id += journal_stack_words(stack_at(id)->depth)) {
            struct journal_stack *stack = stack_at(id);
            stack->ever = (struct holding){0};
            stack->pools[POOL_HEAP].stamp = stack->pools[POOL_MAPPED].stamp = UINT64_MAX;
        }
    }
    stacks_unlock();
}

/* Each step leaves the figures at the peak whole, since the process may be killed at any point. */
void stacks_charge(uint32_t id, enum pool pool, int64_t bytes, int64_t blocks)
{
    struct journal_stack *stack = stack_at(id);
    struct stamped_holding *holding = &stack->pools[pool];
    if (holding->stamp != journal->peak[pool]) {
        holding->at_peak = holding->now;
        atomic_signal_fence(memory_order_seq_cst);
        holding->stamp = journal->peak[pool];
    }
    atomic_signal_fence(memory_order_seq_cst);
    holding->now.bytes += (uint64_t)bytes;
    holding->now.blocks += (uint64_t)blocks;
    if (pool == POOL_HEAP && blocks > 0) {
        stack->ever.bytes += (uint64_t)bytes;
        stack->ever.blocks += (uint64_t)blocks;
    }
    journal->live[pool] += (uint64_t)bytes;
    atomic_signal_fence(memory_order_seq_cst);
    journal->peak[pool] = MAX(journal->peak[pool], journal->live[pool]);
}

static uint32_t find_in_chain(uint32_t id, uint64_t hash, const uint64_t *frames, uint32_t depth)
{
    for (; id; id = stack_at(id)->next) {
        const struct journal_stack *stack = stack_at(id);
        if (stack->hash == hash && stack->depth == depth &&
            memcmp(stack->frames, frames, depth * sizeof *frames) == 0)
            break;
    }
    return id;
}

static __attribute__((noinline)) uint32_t add_stack(uint32_t *chain, uint64_t hash,
                                                    const uint64_t *frames, uint32_t depth)
{
    modules_record();
    stacks_lock();
    uint32_t id = journal->word_count;
    if (id + journal_stack_words(depth) > JOURNAL_WORDS) {
        id = STACK_TOO_MANY;
    } else {
        struct journal_stack *stack = stack_at(id);
        stack->hash = hash;
        stack->depth = depth;
        stack->next = *chain;
        memcpy(stack->frames, frames, depth * sizeof *frames);
        atomic_signal_fence(memory_order_seq_cst);
        journal->word_count += journal_stack_words(depth);
        __atomic_store_n(chain, id, __ATOMIC_RELEASE);
    }
    stacks_unlock();
    return id;
}

/* Stacks never move or go, so finding one takes no lock. Two threads may add the same. */
uint32_t stacks_here(void)
{
    uint64_t all[OWN_FRAMES_MAX + JOURNAL_DEPTH + 1], *frames = all, hash = 0;
    int saved_errno = errno;
    is_busy = true;
    int found = unwind((void **)all, LENGTH(all));
    while (frames < all + found && range_has(own_code, *frames))
        frames++;
    uint32_t depth = (uint32_t)MIN(MAX(all + found - frames, 0), JOURNAL_DEPTH + 1);
    for (uint32_t i = 0; i < depth; i++)
        hash = (hash << 7 | hash >> 57) + frames[i];
    hash = hash_mix(hash, depth);
    uint32_t *chain = &chains[hash % CHAINS];
    uint32_t id = find_in_chain(__atomic_load_n(chain, __ATOMIC_ACQUIRE), hash, frames, depth);
    if (!id)
        id = add_stack(chain, hash, frames, depth);
    is_busy = false;
    errno = saved_errno;
    return id;
}
