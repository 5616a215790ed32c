/* Proves, as the program starts, that the probe sees all of the allocator that was asked for. */
#include "allocators/probe/deepbind.h"
#include "allocators/probe/join.h"
#include "allocators/probe/modules.h"
#include "allocators/probe/tally.h"
#include "allocators/probe/wipe.h"

#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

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

/* An allocator that lacks one would get glibc's, which knows nothing of its blocks. */
static void find_usable_size(void)
{
    void *found = dlsym(RTLD_NEXT, "malloc_usable_size");
    if (range_has(allocator_code, (uintptr_t)found))
        *(void **)&usable_size = found;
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
        account->is_proven = true;
        allocator_code = modules_range_of(*(void *const *)&real->malloc);
        find_usable_size();
        wiper = ledger->wipes_blocks ? &zero_wiper : NULL;
        deepbind_redirect();
        if (ledger->dump_path[0])
            start_profiler(allocator->profiler);
    }
}

/* Unmarked, the kernel would make one mapping of its zeroed data and that of the next library. */
static void mark_own_data(void)
{
    char *start = (char *)&tables - (uintptr_t)&tables % (uintptr_t)getpagesize();
    madvise(start, modules_range_of(&tables).end - (uintptr_t)start, ADVICE_OF_PROBE);
}

__attribute__((constructor)) static void start(void)
{
    join();
    wiped_on_fork->has_joined = true;
    const struct allocator *allocator = ledger ? allocator_locate(ledger->allocator) : NULL;
    if (!allocator)
        return;
    int saved_errno = errno;
    is_busy = true;
    mark_own_data();
    prove(allocator);
    pthread_atfork(join_before_fork, join_in_parent, join_after_fork);
    new_prepare();
    dlerror(); /* of the searches above */
    is_busy = false;
    errno = saved_errno;
}

__attribute__((destructor)) static void finish(void)
{
    join();
    tally_check();
}
