/*
 * The preloaded probe's face: the malloc family and C++'s new and delete. Each calls the real
 * allocator from its own frame, because pprof hides frames with these names.
 */
#include "allocators/allocator.h"
#include "allocators/probe/sizes.h"
#include "allocators/probe/tally.h"

#include <dlfcn.h>
#include <errno.h>
#include <malloc.h>
#include <stdlib.h>
#include <unistd.h>

#define EXPORT __attribute__((visibility("default")))

static struct {
    void *(*malloc)(size_t);
    void *(*calloc)(size_t, size_t);
    void *(*realloc)(void *, size_t);
    void *(*memalign)(size_t, size_t);
    void *(*aligned_alloc)(size_t, size_t);
    int (*posix_memalign)(void **, size_t, size_t);
    void (*free)(void *);
} next;

/* Since glibc 2.34, a dlsym that succeeds allocates nothing. */
static inline void find_next(void)
{
    if (!next.free && !(FIND_FUNCTION(next.malloc, RTLD_NEXT, "malloc") &&
                        FIND_FUNCTION(next.calloc, RTLD_NEXT, "calloc") &&
                        FIND_FUNCTION(next.realloc, RTLD_NEXT, "realloc") &&
                        FIND_FUNCTION(next.memalign, RTLD_NEXT, "memalign") &&
                        FIND_FUNCTION(next.aligned_alloc, RTLD_NEXT, "aligned_alloc") &&
                        FIND_FUNCTION(next.posix_memalign, RTLD_NEXT, "posix_memalign") &&
                        FIND_FUNCTION(next.free, RTLD_NEXT, "free")))
        abort();
}

__attribute__((constructor)) static void start(void)
{
    find_next();
    tally_start(next.malloc, next.free);
}

EXPORT void *malloc(size_t size)
{
    find_next();
    return tally_allocated(next.malloc(size), size, 0);
}

EXPORT void *calloc(size_t count, size_t size)
{
    find_next();
    return tally_allocated(next.calloc(count, size), count * size, 0);
}

EXPORT void free(void *block)
{
    if (!block)
        return;
    find_next();
    tally_freed(sizes_take(block));
    next.free(block);
}

EXPORT void *realloc(void *block, size_t size)
{
    find_next();
    /* Once the block has moved, another thread may be given its address. */
    size_t old_size = block ? sizes_take(block) : 0;
    void *moved = next.realloc(block, size);
    if (!moved && size == 0)
        tally_freed(old_size);
    else if (!moved && block)
        sizes_put(block, old_size);
    return tally_allocated(moved, size, old_size);
}

EXPORT void *reallocarray(void *block, size_t count, size_t size)
{
    size_t total;
    if (!__builtin_mul_overflow(count, size, &total))
        return realloc(block, total);
    errno = ENOMEM;
    return NULL;
}

EXPORT void *memalign(size_t alignment, size_t size)
{
    find_next();
    return tally_allocated(next.memalign(alignment, size), size, 0);
}

EXPORT void *aligned_alloc(size_t alignment, size_t size)
{
    find_next();
    return tally_allocated(next.aligned_alloc(alignment, size), size, 0);
}

EXPORT int posix_memalign(void **block, size_t alignment, size_t size)
{
    find_next();
    int failure = next.posix_memalign(block, alignment, size);
    if (!failure)
        tally_allocated(*block, size, 0);
    return failure;
}

EXPORT void *valloc(size_t size)
{
    return memalign((size_t)getpagesize(), size);
}

EXPORT void *pvalloc(size_t size)
{
    return valloc(MAX(size, round_up(size, (uint64_t)getpagesize())));
}

/*
 * The other allocators bring their own new and delete, which never reach malloc. On failure the
 * next definition takes over: it knows how to call the new-handler and how to throw.
 */
#define DEFINE_NEW(symbol, parameters, arguments, allocation)                                      \
    EXPORT void *new##symbol parameters __asm__(#symbol);                                          \
    void *new##symbol parameters                                                                   \
    {                                                                                              \
        void *(*fallback)parameters; /* NOLINT(bugprone-macro-parentheses) */                      \
        find_next();                                                                               \
        void *block = tally_allocated(allocation, size, 0);                                        \
        return block || !FIND_FUNCTION(fallback, RTLD_NEXT, #symbol) ? block : fallback arguments; \
    }

#define DEFINE_NEWS(prefix)                                                                      \
    DEFINE_NEW(prefix, (size_t size), (size), next.malloc(size))                                 \
    DEFINE_NEW(prefix##RKSt9nothrow_t, (size_t size, void *tag), (size, tag), next.malloc(size)) \
    DEFINE_NEW(prefix##St11align_val_t, (size_t size, size_t to), (size, to),                    \
               next.memalign(to, size))                                                          \
    DEFINE_NEW(prefix##St11align_val_tRKSt9nothrow_t, (size_t size, size_t to, void *tag),       \
               (size, to, tag), next.memalign(to, size))

/* Every delete takes the block first, and may ignore the rest. */
#define DEFINE_DELETE(symbol)                                 \
    EXPORT void delete##symbol(void *block) __asm__(#symbol); \
    void delete##symbol(void *block)                          \
    {                                                         \
        free(block);                                          \
    }

#define DEFINE_DELETES(prefix)              \
    DEFINE_DELETE(prefix)                   \
    DEFINE_DELETE(prefix##m)                \
    DEFINE_DELETE(prefix##RKSt9nothrow_t)   \
    DEFINE_DELETE(prefix##St11align_val_t)  \
    DEFINE_DELETE(prefix##mSt11align_val_t) \
    DEFINE_DELETE(prefix##St11align_val_tRKSt9nothrow_t)

DEFINE_NEWS(_Znwm)
DEFINE_NEWS(_Znam)
DEFINE_DELETES(_ZdlPv)
DEFINE_DELETES(_ZdaPv)

/* jemalloc's sized free, which some libraries use on malloc's blocks whenever it is there. */
DEFINE_DELETE(sdallocx)
