#include "allocators/probe/tally.h"

#include "allocators/allocator.h"
#include "allocators/probe/ledger.h"
#include "allocators/probe/sizes.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/single_threaded.h>
#include <unistd.h>

enum {
    DUMP_STEPS = 200 /* each dump needs a heap larger by this fraction of the peak */
};

/* Libraries allocate before the probe's constructor runs; that is counted here and carried over. */
static struct account early;
static struct account *account = &early;
static struct ledger *ledger;
static const struct profiler *profiler;

/* Private, so that a forked child starts from exactly the heap that it got. */
static _Atomic uint64_t live_bytes;
static atomic_flag is_dumping = ATOMIC_FLAG_INIT;
static bool is_paused; /* for the probe's own allocations, while there is one thread */

static void report(const struct error *error)
{
    if (ledger && !atomic_exchange(&ledger->has_failed, true))
        ledger->failure = *error;
}

static void report_text(const char *text)
{
    struct error error;
    error_set(&error, ERROR_MEASUREMENT, "%s: %s", program_invocation_short_name, text);
    report(&error);
}

static inline uint64_t load(const _Atomic uint64_t *value)
{
    return atomic_load_explicit(value, memory_order_relaxed);
}

static inline void store(_Atomic uint64_t *to, uint64_t value)
{
    atomic_store_explicit(to, value, memory_order_relaxed);
}

/* Most programs never start a thread, and a locked instruction would be most of the
 * probe's cost. */
static inline uint64_t add(_Atomic uint64_t *to, uint64_t amount)
{
    if (!__libc_single_threaded)
        return atomic_fetch_add_explicit(to, amount, memory_order_relaxed) + amount;
    store(to, load(to) + amount);
    return load(to);
}

static inline void raise_to(_Atomic uint64_t *peak, uint64_t value)
{
    uint64_t seen = load(peak);
    if (value > seen && __libc_single_threaded)
        store(peak, value);
    else
        while (value > seen && !atomic_compare_exchange_weak(peak, &seen, value))
            ;
}

/* A run may peak a little below or above the one before, so the last of several dumps counts. */
static void dump_profile(uint64_t live)
{
    if (atomic_flag_test_and_set(&is_dumping))
        return;
    int saved_errno = errno;
    uint64_t expected = ledger->expected_peak_bytes, next = live + live / DUMP_STEPS + 1;
    store(&ledger->next_dump_bytes, live < expected ? MIN(next, expected) : next);
    bool is_written = profiler->dump(ledger->dump_path);
    ssize_t length =
        readlink("/proc/self/exe", ledger->dumped_program, sizeof ledger->dumped_program - 1);
    ledger->dumped_program[MAX(length, 0)] = '\0';
    ledger->unprofiled_bytes = load(&early.live_bytes);
    if (!is_written)
        report_text("the heap profile could not be written");
    errno = saved_errno;
    atomic_flag_clear(&is_dumping);
}

void *tally_allocated(void *block, size_t size, size_t replaced)
{
    if (!block || is_paused)
        return block;
    enum noted noted = sizes_put(block, size);
    if (noted != NOTED)
        report_text(
            noted == NO_ROOM
                ? "the probe ran out of address space"
                : "it frees through an allocator's own interface, so its heap cannot be counted");
    uint64_t live = add(&live_bytes, size - replaced);
    add(&account->allocations, 1);
    store(&account->live_bytes, live);
    raise_to(&account->peak_bytes, live);
    raise_to(&account->recent_peak_bytes, live);
    if (ledger && profiler && live >= load(&ledger->next_dump_bytes))
        dump_profile(live);
    return block;
}

void tally_freed(size_t size)
{
    store(&account->live_bytes, add(&live_bytes, -(uint64_t)size));
}

static void open_account(bool began_with_exec)
{
    uint32_t index = atomic_fetch_add(&ledger->account_count, 1);
    if (index >= LEDGER_ACCOUNTS) {
        report_text("the command ran more programs than the limit of 4,194,304");
        account = &early;
        return;
    }
    account = &ledger->accounts[index];
    account->began_with_exec = began_with_exec;
    store(&account->live_bytes, load(&live_bytes));
    store(&account->peak_bytes, load(began_with_exec ? &early.peak_bytes : &live_bytes));
    store(&account->allocations, began_with_exec ? load(&early.allocations) : 0);
    atomic_store(&account->pid, getpid());
}

static void after_fork(void)
{
    atomic_flag_clear(&is_dumping);
    open_account(false);
}

/* A program's own malloc comes first in the search order. It is fine only if it calls ours. */
static bool sees_the_programs_malloc(void)
{
    void *(*allocate)(size_t);
    void (*release)(void *);
    if (!FIND_FUNCTION(allocate, RTLD_DEFAULT, "malloc") ||
        !FIND_FUNCTION(release, RTLD_DEFAULT, "free"))
        return false;
    uint64_t allocations = load(&early.allocations), peak = load(&early.peak_bytes);
    release(allocate(1));
    bool seen = load(&early.allocations) > allocations;
    store(&early.allocations, allocations);
    store(&early.peak_bytes, peak);
    return seen;
}

static struct ledger *map_ledger(void)
{
    const char *path = getenv(LEDGER_VARIABLE);
    int fd = path ? open(path, O_RDWR | O_CLOEXEC) : -1;
    if (fd < 0)
        return NULL;
    void *mapped =
        mmap(NULL, sizeof *ledger, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_NORESERVE, fd, 0);
    close(fd);
    return mapped == MAP_FAILED ? NULL : mapped;
}

static void start_profiler(const struct profiler *wanted)
{
    char prefix[PATH_MAX + 16];
    snprintf(prefix, sizeof prefix, "%s%d", ledger->dump_prefix, (int)getpid());
    if (wanted && wanted->start(prefix))
        profiler = wanted;
    else
        report_text("the heap profiler did not start");
}

void tally_start(void *(*next_malloc)(size_t), void (*next_free)(void *))
{
    int saved_errno = errno;
    ledger = map_ledger();
    const struct allocator *allocator = ledger ? allocator_named(ledger->allocator) : NULL;
    if (allocator) {
        if (!sees_the_programs_malloc())
            report_text("the program has its own malloc, so its heap cannot be counted");
        struct error error;
        is_paused = __libc_single_threaded;
        if (!allocator_prove(allocator, next_malloc, next_free, &error))
            report_text(error.text);
        else if (ledger->dump_path[0])
            start_profiler(allocator->profiler);
        pthread_atfork(NULL, NULL, after_fork);
        is_paused = false;
        open_account(true);
    }
    errno = saved_errno;
}
