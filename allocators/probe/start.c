/* Joining the ledger, at an exec and at a fork. */
#include "allocators/probe/probe.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <link.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

static struct account private_account;

struct ledger *ledger;
struct account *account = &private_account;
PER_THREAD bool is_busy;
const struct allocator *proven_allocator;
const struct profiler *running_profiler;
struct range allocator_code;
uint32_t generation = 1;
bool has_tried_to_join;

static struct journal *journals;

void probe_give_up(const char *reason)
{
    if (!account->trouble[0])
        memcpy(account->trouble, reason, strnlen(reason, sizeof account->trouble - 1));
}

static struct account *take_account(void)
{
    for (uint64_t i = 0; i < LEDGER_ACCOUNTS; i++) {
        struct account *vacant = &ledger->accounts[i];
        if (vacant->is_taken || atomic_exchange(&vacant->is_taken, true))
            continue;
        for (uint64_t used = ledger->accounts_used;
             used <= i && !atomic_compare_exchange_weak(&ledger->accounts_used, &used, i + 1);)
            ;
        return vacant;
    }
    return &private_account;
}

/* mapbench has zeroed a vacant account. */
static void open_account(const struct account *from, int32_t parent)
{
    struct rlimit limit;
    account = take_account();
    account->live_bytes = from->live_bytes;
    account->peak_bytes = parent ? from->live_bytes : from->peak_bytes;
    account->inherited_bytes = parent ? from->live_bytes : 0;
    account->allocations = parent ? 0 : from->allocations;
    account->frees = from->frees - (parent ? from->allocations : 0);
    account->parent = parent;
    account->journal = journal
                           ? (int32_t)((size_t)((char *)journal - (char *)journals) / JOURNAL_BYTES)
                           : NO_JOURNAL;
    account->has_address_limit =
        getrlimit(RLIMIT_AS, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY;
    memmove(account->trouble, from->trouble, sizeof account->trouble);
    account->pid = getpid();
}

/* The parent goes on changing its account, or ends, so the child starts from a private copy. */
static void before_fork(void)
{
    stacks_before_fork();
    account->forked_bytes = account->live_bytes;
    if (account != &private_account)
        memcpy(&private_account, account, sizeof *account);
}

static void in_parent(void)
{
    stacks_after_fork(false);
}

static void in_child(void)
{
    stacks_after_fork(true);
    generation = generation % SHADOW_TAGS + 1;
    open_account(&private_account, private_account.pid);
    tally_publish();
}

static void *map_shared(int fd, size_t size, size_t offset)
{
    void *mapped =
        mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_NORESERVE, fd, (off_t)offset);
    return mapped == MAP_FAILED ? NULL : mapped;
}

void probe_join(void)
{
    if (!environ || _r_debug.r_state != RT_CONSISTENT)
        return;
    int saved_errno = errno;
    has_tried_to_join = is_busy = true;
    const char *path = getenv(LEDGER_VARIABLE);
    int fd = path ? open(path, O_RDWR | O_CLOEXEC) : -1;
    ledger = fd < 0 ? NULL : map_shared(fd, LEDGER_BYTES, 0);
    if (ledger && ledger->records_stacks) {
        journals = map_shared(fd, LEDGER_JOURNALS * JOURNAL_BYTES, LEDGER_BYTES);
        stacks_start(journals, account->live_bytes);
    }
    if (ledger)
        open_account(&private_account, 0);
    if (fd >= 0)
        close(fd);
    is_busy = false;
    errno = saved_errno;
}

/* A program's own malloc comes first in the search order. It is fine only if it calls ours. */
static bool sees_the_programs_malloc(void)
{
    void *(*allocate)(size_t);
    void (*release)(void *);
    if (!FIND_FUNCTION(allocate, RTLD_DEFAULT, "malloc") ||
        !FIND_FUNCTION(release, RTLD_DEFAULT, "free"))
        return false;
    uint64_t before = calls_while_busy;
    release(allocate(1));
    return calls_while_busy > before;
}

static void start_profiler(const struct profiler *wanted)
{
    char prefix[PATH_MAX + 16];
    snprintf(prefix, sizeof prefix, "%s%d", ledger->dump_prefix, (int)getpid());
    unprofiled_bytes = account->live_bytes;
    if (wanted && wanted->start(prefix))
        running_profiler = wanted;
    else
        strcpy(ledger->profiling_trouble, "the heap profiler did not start");
}

static void prove(const struct allocator *allocator)
{
    const struct real_allocator *real = real_allocator();
    struct error error;
    if (!sees_the_programs_malloc()) {
        probe_give_up("it has its own malloc");
    } else if (!allocator_prove(allocator, real->malloc, real->free, &error)) {
        probe_give_up(error.text);
    } else {
        proven_allocator = allocator;
        allocator_code = modules_range_of(*(void *const *)&real->malloc);
        deepbind_redirect();
        if (ledger->dump_path[0])
            start_profiler(allocator->profiler);
    }
}

__attribute__((constructor)) static void start(void)
{
    if (!has_tried_to_join)
        probe_join();
    has_tried_to_join = true;
    const struct allocator *allocator = ledger ? allocator_locate(ledger->allocator) : NULL;
    if (!allocator)
        return;
    int saved_errno = errno;
    is_busy = true;
    prove(allocator);
    pthread_atfork(before_fork, in_parent, in_child);
    is_busy = false;
    errno = saved_errno;
}

__attribute__((destructor)) static void finish(void)
{
    tally_check();
}
