/*
 * The stacks and what they hold now are private, so a fork passes them on for nothing. A child's
 * journal gets those that it touches, and the rest only once it has grown or done as much work.
 */
#include "allocators/probe/stacks.h"

#include "allocators/probe/backtrace.h"
#include "allocators/probe/modules.h"
#include "allocators/probe/readable.h"
#include "allocators/runtimes/hooks.h"
#include "base/hash.h"

#include <errno.h>
#include <sys/auxv.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    CHAINS = 1 << 17,
    RECENT_BITS = 12,
    RECENT_WAYS = 4,
    JOINED_BITS = 14,
    CACHED_WALKS_MAX = 1 << 15,
    FEW_STACKS = 1024, /* writing these out costs less than the fork did */
    GROWTH_SHARE = 256 /* a child that grows by less than this fraction is much like its parent */
};

_Static_assert(JOURNAL_BYTES / sizeof(struct journal_stack) <= 1 << STACK_ID_BITS, "ids must fit");

#define FIRST_JOURNAL_BYTES (64 * KIB)

bool records_stacks;

static struct stack *pages[STACK_PAGES];
static uint32_t *chains, stack_count, program;
static const struct cached_walk *recent[1 << RECENT_BITS][RECENT_WAYS]; /* by caller and frame */
static uint64_t needed_bytes; /* by a journal with all of them */

static struct journal *journal; /* in a child, the parent's until it has tried for its own */
static size_t mapped_bytes;
static uint32_t journal_serial;
static uint64_t live_bytes[POOL_TREE];
static struct {
    uint64_t charges, bytes;
} until_complete; /* what a partial journal waits for: either will do */

static inline struct stack *stack_at(uint32_t id)
{
    return &pages[id / PAGE_STACKS][id % PAGE_STACKS];
}

static uint32_t add_stack(struct stack stack)
{
    struct stack **page = &pages[stack_count / PAGE_STACKS];
    if (needed_bytes + journal_stack_bytes(stack.depth) > JOURNAL_BYTES ||
        (!*page && !(*page = shadow_map(PAGE_STACKS * sizeof **page))))
        return STACK_TOO_MANY;
    uint64_t *frames = probe_reserve(stack.depth * sizeof *frames);
    if (!frames)
        return STACK_TOO_MANY;
    for (uint32_t i = 0; i < stack.depth; i++)
        frames[i] = stack.frames[i];
    stack.frames = frames;
    needed_bytes += journal_stack_bytes(stack.depth);
    *stack_at(stack_count) = stack;
    atomic_signal_fence(memory_order_seq_cst);
    return stack_count++;
}

static void lose_journal(void)
{
    journal = NULL;
    account->has_journal = false;
}

/* By system calls, because mmap and its like are stand-ins. */
static bool make_room(uint64_t bytes)
{
    size_t wanted = mapped_bytes;
    while (wanted < bytes)
        wanted *= 2;
    int saved_errno = errno;
    long moved = wanted == mapped_bytes
                     ? (long)journal
                     : syscall(SYS_mremap, journal, mapped_bytes, wanted, (long)MREMAP_MAYMOVE);
    errno = saved_errno;
    if (moved == -1) {
        lose_journal();
        return false;
    }
    journal = (struct journal *)moved; // NOLINT(*-int-to-ptr)
    mapped_bytes = wanted;
    return true;
}

static __attribute__((cold, noinline)) void write_stack(uint32_t id)
{
    struct stack *stack = stack_at(id);
    if (!journal || !make_room(journal->used_bytes + journal_stack_bytes(stack->depth)))
        return;
    struct journal_stack *entry = (void *)((char *)journal + journal->used_bytes);
    entry->hash = id > STACK_TOO_MANY ? stack->hash : id;
    entry->depth = stack->depth;
    entry->kind = MIN(id, STACK_OF_FRAMES);
    memcpy(entry->frames, stack->frames, stack->depth * sizeof *stack->frames);
    for (enum pool pool = 0; pool < POOL_TREE; pool++)
        entry->pools[pool] = (struct stamped_amount){stack->now[pool], .stamp = UINT64_MAX};
    stack->journal = journal_serial;
    stack->offset = (uint32_t)journal->used_bytes;
    __atomic_store_n(&journal->used_bytes, stack->offset + journal_stack_bytes(stack->depth),
                     __ATOMIC_RELEASE);
}

static __attribute__((cold, noinline)) void complete_journal(void)
{
    for (uint32_t id = 0; id < stack_count; id++) {
        const struct stack *stack = stack_at(id);
        if (stack->journal != journal_serial &&
            (stack->now[POOL_HEAP].blocks || stack->now[POOL_MAPPED].blocks))
            write_stack(id);
    }
    until_complete.charges = 0;
    account->has_partial_journal = false;
}

static void begin_journal(void)
{
    journal_serial++;
    *journal = (struct journal){.used_bytes = sizeof *journal, .program = program};
    memcpy(journal->peak, live_bytes, sizeof journal->peak);
    until_complete.charges = stack_count;
    until_complete.bytes = live_bytes[POOL_HEAP] + live_bytes[POOL_HEAP] / GROWTH_SHARE;
    account->has_journal = account->has_partial_journal = true;
    if (stack_count <= FEW_STACKS)
        complete_journal();
}

static uint64_t own_offset(void)
{
    return journal_offset((uint64_t)(account - ledger->accounts));
}

/* It needs no descriptor, which a child that has dropped its privileges could not get. */
static __attribute__((cold, noinline)) void leave_parents_journal(void)
{
    int saved_errno = errno;
    wiped_on_fork->has_tried_journal = true;
    if (journal && account != &private_account && !account->is_sandboxed &&
        remap_file_pages(journal, mapped_bytes, 0, own_offset() / (uint64_t)getpagesize(),
                         MAP_NONBLOCK) == 0)
        begin_journal();
    else
        lose_journal();
    errno = saved_errno;
}

void stacks_start(int fd)
{
    struct module *modules = shadow_map_file(fd, MODULES_BYTES, LEDGER_BYTES);
    needed_bytes = sizeof *journal;
    if (!modules || !(chains = shadow_map(CHAINS * sizeof *chains)) || !backtrace_start() ||
        add_stack((struct stack){0}) != STACK_TOO_EARLY ||
        add_stack((struct stack){0}) != STACK_TOO_MANY || stack_count <= STACK_TOO_MANY) {
        strcpy(ledger->profiling_trouble, "a limit on address space leaves no room for stacks");
        return;
    }
    tables.stack_pages = pages;
    modules_start(modules);
    const struct loaded *loaded = modules_find(getauxval(AT_ENTRY));
    program = loaded ? loaded->number : NO_MODULE;
    mapped_bytes = FIRST_JOURNAL_BYTES;
    journal = account == &private_account ? NULL : shadow_map_file(fd, mapped_bytes, own_offset());
    wiped_on_fork->has_tried_journal = records_stacks = true;
    if (journal)
        begin_journal();
    if (account->live_bytes)
        stacks_charge(STACK_TOO_EARLY, POOL_HEAP, (int64_t)account->live_bytes,
                      (int64_t)account->allocations, false);
    python_start();
    /* glibc's blocks take 32 bytes at least. Python's objects may take 16, but --savings skips
     * them. */
    shadow_tables.origin_shift = same_text(ledger->allocator, glibc_allocator.name) &&
                                 (!python_is_present || ledger->wipes_blocks);
}

static ALWAYS_INLINE void change(struct amount *amount, int64_t bytes, int64_t blocks)
{
    amount->bytes += (uint64_t)bytes;
    amount->blocks += (uint64_t)blocks;
}

/* Each step leaves the figures at the peak whole, since the process may be killed at any point. */
static ALWAYS_INLINE void change_stamped(struct stamped_amount *amount, uint64_t peak,
                                         int64_t bytes, int64_t blocks)
{
    if (amount->stamp != peak) {
        amount->at_peak = amount->now;
        atomic_signal_fence(memory_order_seq_cst);
        amount->stamp = peak;
    }
    atomic_signal_fence(memory_order_seq_cst);
    change(&amount->now, bytes, blocks);
}

void stacks_charge(uint32_t id, enum pool pool, int64_t bytes, int64_t blocks, bool is_inherited)
{
    struct stack *stack = stack_at(id);
    if (!wiped_on_fork->has_tried_journal)
        leave_parents_journal();
    if (stack->journal != journal_serial)
        write_stack(id);
    change(&stack->now[pool], bytes, blocks);
    live_bytes[pool] += (uint64_t)bytes;
    if (!journal)
        return;
    struct journal_stack *entry = (void *)((char *)journal + stack->offset);
    change_stamped(&entry->pools[pool], journal->peak[pool], bytes, blocks);
    if (pool == POOL_HEAP && !is_inherited)
        change_stamped(&entry->pools[POOL_TREE], ledger->peak_tree_bytes, bytes, blocks);
    if (pool == POOL_HEAP && blocks > 0)
        change(&entry->ever, bytes, blocks);
    atomic_signal_fence(memory_order_seq_cst);
    journal->peak[pool] = MAX(journal->peak[pool], live_bytes[pool]);
    if (until_complete.charges &&
        (!--until_complete.charges || live_bytes[POOL_HEAP] > until_complete.bytes))
        complete_journal();
}

static void cache_walk(const struct cached_walk **ways, struct stack *stack,
                       const struct cached_walk *cached)
{
    static uint32_t kept;
    const struct cached_walk *known = __atomic_load_n(&stack->cached, __ATOMIC_ACQUIRE);
    if ((!known ||
         memcmp(known, cached, MIN(cached_walk_size(known), cached_walk_size(cached))) != 0) &&
        kept < CACHED_WALKS_MAX) {
        probe_lock();
        void *copy = probe_reserve(cached_walk_size(cached));
        kept++;
        probe_unlock();
        known = copy ? memcpy(copy, cached, cached_walk_size(cached)) : NULL;
        __atomic_store_n(&stack->cached, known, __ATOMIC_RELEASE);
    }
    for (size_t i = RECENT_WAYS; i-- > 0;)
        __atomic_store_n(&ways[i], i ? ways[i - 1] : known, __ATOMIC_RELEASE);
}

/* Stacks never move or go, so finding one takes no lock. Two threads may add the same. */
static uint32_t find_or_add(const uint64_t *frames, uint32_t depth, bool *is_new)
{
    uint64_t hash = depth;
    for (uint32_t i = 0; i < depth; i++)
        hash = ((hash << 23 | hash >> 41) ^ frames[i]) * 0x9e3779b97f4a7c15;
    hash = hash_mix(hash, depth);
    uint32_t *chain = &chains[hash % CHAINS], id = __atomic_load_n(chain, __ATOMIC_ACQUIRE);
    while (id && (stack_at(id)->hash != hash || stack_at(id)->depth != depth ||
                  memcmp(stack_at(id)->frames, frames, depth * sizeof *frames) != 0))
        id = stack_at(id)->next;
    if ((*is_new = !id)) {
        probe_lock();
        id = add_stack((struct stack){hash, frames, depth, *chain});
        if (id != STACK_TOO_MANY)
            __atomic_store_n(chain, id, __ATOMIC_RELEASE);
        probe_unlock();
    }
    return id;
}

uint32_t stacks_of(const uint64_t *frames, uint32_t depth)
{
    return find_or_add(frames, depth, &(bool){false});
}

/* A coroutine's stack has no room for these. */
static PER_THREAD uint64_t found_frames[JOURNAL_DEPTH + 1];
static PER_THREAD struct cached_walk found_walk;

static __attribute__((noinline)) uint32_t walk(const void *base, uint32_t bound,
                                               const struct cached_walk **ways)
{
    bool is_new;
    is_busy = true;
    found_walk.bound = bound;
    uint32_t depth = backtrace_take(found_frames, LENGTH(found_frames), base, &found_walk);
    uint32_t id = found_walk.stack = find_or_add(found_frames, depth, &is_new);
    if (!is_new && found_walk.count <= WALK_READS_MAX)
        cache_walk(ways, stack_at(id), &found_walk);
    is_busy = false;
    return id;
}

/* The native frames, below those of the runtime that called them. */
static __attribute__((noinline)) uint32_t join_stacks(uint32_t native, uint32_t caller)
{
    static _Atomic uint64_t joined[1 << JOINED_BITS]; /* three ids each */
    uint64_t pair = (uint64_t)native << STACK_ID_BITS | caller;
    _Atomic uint64_t *slot = &joined[hash_mix(0, pair) % LENGTH(joined)];
    uint64_t known = atomic_load_explicit(slot, memory_order_acquire);
    if (known >> STACK_ID_BITS == pair)
        return known % (1 << STACK_ID_BITS);
    const struct stack *inner = stack_at(native), *outer = stack_at(caller);
    uint32_t kept = MIN(inner->depth, JOURNAL_DEPTH - outer->depth);
    memcpy(found_frames, inner->frames, kept * sizeof *found_frames);
    memcpy(found_frames + kept, outer->frames, outer->depth * sizeof *found_frames);
    uint32_t id = stacks_of(found_frames, kept + outer->depth);
    atomic_store_explicit(slot, pair << STACK_ID_BITS | id, memory_order_release);
    return id;
}

uint32_t stacks_here(void)
{
    const char *base = __builtin_frame_address(0);
    struct runtime_caller caller = python_is_present ? python_caller() : (struct runtime_caller){0};
    uint64_t distance = caller.boundary - (uintptr_t)base;
    uint32_t bound = distance < INT32_MAX ? (uint32_t)distance : 0, id = 0;
    uint64_t key =
        ((uintptr_t)__builtin_return_address(0) << 20 ^ (uintptr_t)base) * 0x9e3779b97f4a7c15;
    const struct cached_walk **ways = recent[key >> (64 - RECENT_BITS)];
    uint64_t room = readable_from((uintptr_t)base)->end - (uintptr_t)base;
    for (size_t i = 0; i < RECENT_WAYS && !id; i++) {
        const struct cached_walk *cached = __atomic_load_n(&ways[i], __ATOMIC_ACQUIRE);
        if (cached && cached->unloads == modules_unloads && cached->bound == bound &&
            cached_walk_matches(cached, base, room))
            id = cached->stack;
    }
    if (!id)
        id = walk(base, bound, ways);
    atomic_signal_fence(memory_order_seq_cst); /* no tail call, which would give up `base` */
    return caller.stack ? join_stacks(id, caller.stack) : id;
}
