#include "allocators/probe/tally.h"

#include "allocators/probe/join.h"
#include "allocators/probe/modules.h"
#include "allocators/probe/pause.h"
#include "allocators/probe/samples.h"
#include "allocators/probe/stacks.h"

#include <errno.h>
#include <link.h>
#include <stdio.h>
#include <sys/single_threaded.h>
#include <unistd.h>

enum {
    DUMP_STEPS = 200,     /* each dump needs a heap larger by this fraction of the peak */
    ROUNDING_BYTES = 32,  /* the most that a small block costs beyond twice its size */
    PUBLISHED_SHARE = 256 /* the tree's heap lags by this fraction, or by PUBLISHED_STEP */
};

#define PUBLISHED_STEP (4 * KIB)
#define CACHED_BYTES (8 * MIB) /* that an allocator may count as live, in its caches and tables */

PER_THREAD uint64_t calls_while_busy;
uint64_t unprofiled_bytes;

static bool has_noted_births;
static _Atomic uint64_t next_check_bytes = MIB, alignment_bytes;

static inline uint64_t load(const _Atomic uint64_t *value)
{
    return atomic_load_explicit(value, memory_order_relaxed);
}

static inline void store(_Atomic uint64_t *to, uint64_t value)
{
    atomic_store_explicit(to, value, memory_order_relaxed);
}

/* Most programs never start a thread, and a locked instruction would be most of the probe's cost.
 */
static inline uint64_t add(_Atomic uint64_t *to, uint64_t amount)
{
    if (!__libc_single_threaded && !records_stacks)
        return atomic_fetch_add_explicit(to, amount, memory_order_relaxed) + amount;
    amount += load(to);
    store(to, amount);
    return amount;
}

static inline void raise_to(_Atomic uint64_t *peak, uint64_t value, bool is_shared)
{
    uint64_t seen = load(peak);
    if (value > seen && !is_shared)
        store(peak, value);
    else
        while (value > seen && !atomic_compare_exchange_weak(peak, &seen, value))
            ;
}

/* Adds what the process has allocated itself to the heap of the whole tree. */
static void publish(void)
{
    uint64_t live = account->live_bytes, step = MAX(PUBLISHED_STEP, live / PUBLISHED_SHARE);
    uint64_t inherited = account->inherited_bytes, own = live - MIN(live, inherited);
    store(&wiped_on_fork->unpublished_from, live - step);
    store(&wiped_on_fork->unpublished_size, 2 * step);
    if (!ledger)
        return;
    uint64_t change = own - atomic_exchange(&account->published_bytes, own);
    raise_to(&ledger->peak_tree_bytes, atomic_fetch_add(&ledger->tree_bytes, change) + change,
             true);
}

void tally_check(void)
{
    uint64_t held;
    if (!proven_allocator || !proven_allocator->held || running_profiler || is_busy)
        return;
    int saved_errno = errno;
    is_busy = true;
    if (proven_allocator->held(&held) && held > 2 * account->peak_bytes +
                                                    live_blocks() * ROUNDING_BYTES +
                                                    alignment_bytes + CACHED_BYTES)
        probe_give_up("its allocator holds far more than passed through malloc, so it allocates "
                      "through that allocator's own interface");
    is_busy = false;
    errno = saved_errno;
}

/* A run may peak a little below or above the one before, so the last of several dumps counts. */
static __attribute__((cold, noinline)) void dump_profile(uint64_t live)
{
    static atomic_int dumper; /* a pid, so that a forked child finds it free */
    if (atomic_exchange(&dumper, getpid()) == getpid())
        return;
    int saved_errno = errno;
    is_busy = true;
    uint64_t expected = ledger->expected_peak_bytes, next = live + live / DUMP_STEPS + 1;
    store(&ledger->next_dump_bytes, live < expected ? MIN(next, expected) : next);
    if (!running_profiler->dump(ledger->dump_path))
        snprintf(ledger->profiling_trouble, sizeof ledger->profiling_trouble,
                 "%s, running as user %d, has no permission or no room to write the dump",
                 program_invocation_short_name, (int)geteuid());
    ssize_t length =
        readlink("/proc/self/exe", ledger->dumped_program, sizeof ledger->dumped_program - 1);
    ledger->dumped_program[MAX(length, 0)] = '\0';
    ledger->unprofiled_bytes = unprofiled_bytes;
    is_busy = false;
    errno = saved_errno;
    dumper = 0;
}

static __attribute__((cold, noinline)) void on_large_change(uint64_t live)
{
    publish();
    if (live >= load(&next_check_bytes)) {
        store(&next_check_bytes, 2 * live);
        tally_check();
    }
}

static inline void after_change(uint64_t live)
{
    if (live - load(&wiped_on_fork->unpublished_from) >= load(&wiped_on_fork->unpublished_size))
        on_large_change(live);
}

static __attribute__((cold, noinline)) void fail_to_note(enum noted noted)
{
    probe_give_up(noted == NO_ROOM ? OUT_OF_ROOM : "it frees through an allocator's own interface");
}

static ALWAYS_INLINE uint64_t count(size_t size, size_t alignment)
{
    uint64_t live = add(&account->live_bytes, size);
    add(&account->allocations, 1);
    if (__libc_single_threaded)
        private_amount = (struct amount){live, private_amount.blocks + 1};
    raise_to(&account->peak_bytes, live, !__libc_single_threaded);
    raise_to(&account->recent_peak_bytes, live, !__libc_single_threaded);
    if (alignment)
        add(&alignment_bytes, alignment);
    return live;
}

static ALWAYS_INLINE void *after_allocation(void *block, uint64_t live)
{
    after_change(live);
    if (running_profiler && live >= load(&ledger->next_dump_bytes))
        dump_profile(live);
    return block;
}

static ALWAYS_INLINE uint32_t note_slack(void *block, size_t size)
{
    uint64_t slack = usable_size ? MAX(usable_size(block), size) - size : 0;
    if (size >= LARGE_BLOCK_BYTES)
        *shadow_word(block, size, SHADOW_SLACK) = (uint32_t)MIN(slack, UINT32_MAX);
    return (uint32_t)MIN(slack, SMALL_SLACK_MAX);
}

/* Flat, and reached by tail calls, so that it is the only frame of the probe's to be unwound. */
static __attribute__((noinline, flatten)) void *count_by_stack(void *block, size_t size,
                                                               size_t alignment)
{
    uint32_t *cell = shadow_word(block, size, SHADOW_ORIGIN);
    __builtin_prefetch(cell, 1);
    uint32_t stack = stacks_here();
    if (cell)
        *cell = (union origin){.stack = stack % (1 << STACK_ID_BITS),
                               .small_slack = note_slack(block, size) & SMALL_SLACK_MAX}
                    .bits;
    else
        fail_to_note(NO_ROOM);
    probe_lock();
    stacks_charge(stack, POOL_HEAP, (int64_t)size, 1, false);
    uint64_t live = count(size, alignment);
    if (wiper)
        samples_note_allocated(block, size);
    probe_unlock();
    return after_allocation(block, live);
}

/* Only the children that are forked after a block's birth have it too. */
static __attribute__((noinline)) void note_birth(const void *block, size_t size)
{
    uint32_t *cell = shadow_word(block, size, SHADOW_BIRTH);
    has_noted_births = true;
    if (cell)
        *cell = account->youngest_child;
}

void *tally_allocated(void *block, size_t size, size_t alignment)
{
    if (!block || is_busy) {
        calls_while_busy++;
        return block;
    }
    join();
    enum noted noted = shadow_put(block, (struct block_note){size, tables.generation});
    if (noted != NOTED)
        fail_to_note(noted);
    if (has_noted_births || account->youngest_child)
        note_birth(block, size);
    return records_stacks ? count_by_stack(block, size, alignment)
                          : after_allocation(block, count(size, alignment));
}

static ALWAYS_INLINE uint32_t word_of(const void *block, size_t size, enum shadow_word which)
{
    const uint32_t *cell = shadow_word(block, size, which);
    return cell ? *cell : 0;
}

struct block_note tally_take(const void *block)
{
    join(); /* first, as a child may have to count this block among those that it inherited */
    if (wiper)
        samples_note_freeing(block);
    struct block_note note = shadow_take(block);
    if (note.tag && records_stacks && pause_is_due(load(&account->live_bytes), note.size)) {
        shadow_put(block, note);
        pause_for_reading();
        shadow_take(block);
    }
    if (note.tag && records_stacks)
        note.stack = (union origin){word_of(block, note.size, SHADOW_ORIGIN)}.stack;
    if (note.tag && has_noted_births)
        note.birth = word_of(block, note.size, SHADOW_BIRTH);
    return note;
}

void tally_put_back(const void *block, struct block_note note)
{
    if (note.tag)
        shadow_put(block, note);
}

/* It stays in the tree's heap, until mapbench sees the last of those children end. */
static __attribute__((noinline)) void leave_to_children(struct block_note note)
{
    struct freed *slot = account->freed;
    while (slot + 1 < account->freed + FREED_SLOTS && slot->bytes && slot->birth != note.birth)
        slot++;
    slot->birth = note.birth;
    slot->bytes += note.size;
    account->published_bytes -= note.size;
}

/* The loader frees a module's record as it unloads it, whoever asked for that. */
static __attribute__((cold, noinline)) void note_unloading(void)
{
    probe_lock();
    modules_note_closed();
    probe_unlock();
}

void tally_release(struct block_note note)
{
    if (!note.tag)
        return;
    bool is_inherited = note.tag != tables.generation;
    if (records_stacks) {
        if (_r_debug.r_state == RT_DELETE)
            note_unloading();
        probe_lock();
        stacks_charge(note.stack, POOL_HEAP, -(int64_t)note.size, -1, is_inherited);
    }
    if (is_inherited)
        add(&account->inherited_bytes, -(uint64_t)note.size);
    else if (note.birth < account->youngest_child)
        leave_to_children(note);
    uint64_t live = add(&account->live_bytes, -(uint64_t)note.size);
    store(&account->frees, load(&account->frees) + 1);
    if (__libc_single_threaded)
        private_amount = (struct amount){live, private_amount.blocks - 1};
    if (records_stacks)
        probe_unlock();
    after_change(live);
}
