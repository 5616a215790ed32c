#include "allocators/allocator.h"
#include "allocators/interpose/interpose.h"

#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <malloc.h>
#include <stdlib.h>
#include <unistd.h>
#include <wchar.h>

#define ALSO(name, target) \
    EXPORT __typeof__(target) also_##name __asm__(#name) __attribute__((alias(#target)));

static struct real_allocator real;
const struct wiper *wiper;

/* Since glibc 2.34, a dlsym that succeeds allocates nothing. */
static __attribute__((cold)) void find_real(void)
{
    if (!(FIND_FUNCTION(real.malloc, RTLD_NEXT, "malloc") &&
          FIND_FUNCTION(real.calloc, RTLD_NEXT, "calloc") &&
          FIND_FUNCTION(real.realloc, RTLD_NEXT, "realloc") &&
          FIND_FUNCTION(real.memalign, RTLD_NEXT, "memalign") &&
          FIND_FUNCTION(real.aligned_alloc, RTLD_NEXT, "aligned_alloc") &&
          FIND_FUNCTION(real.posix_memalign, RTLD_NEXT, "posix_memalign") &&
          FIND_FUNCTION(real.realpath, RTLD_NEXT, "realpath") &&
          FIND_FUNCTION(real.free, RTLD_NEXT, "free")))
        abort();
}

const struct real_allocator *real_allocator(void)
{
    if (!real.free)
        find_real();
    return &real;
}

static ALWAYS_INLINE void *wiped(void *block, size_t kept, size_t size)
{
    if (wiper && block)
        wiper->wipe(block, kept, size);
    return block;
}

EXPORT void *malloc(size_t size)
{
    return tally_allocated(wiped(real_allocator()->malloc(size), 0, size), size, 0);
}

EXPORT void *calloc(size_t count, size_t size)
{
    size_t total = count * size;
    return tally_allocated(wiped(real_allocator()->calloc(count, size), total, total), total, 0);
}

EXPORT void free(void *block)
{
    if (!block)
        return;
    struct block_note note = tally_take(block);
    tally_release(note);
    real_allocator()->free(block);
    shadow_forget(block, note);
}

EXPORT void *realloc(void *block, size_t size)
{
    struct block_note note = block ? tally_take(block) : (struct block_note){0};
    /* All of a block that was never noted may be the program's. */
    size_t kept = wiper && block ? wiper->length_of(block, note.tag ? note.size : size) : 0;
    void *moved = real_allocator()->realloc(block, size);
    if (moved || !size)
        tally_release(note);
    else
        tally_put_back(block, note);
    shadow_forget(block, note);
    return tally_allocated(wiped(moved, MIN(kept, size), size), size, 0);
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
    return tally_allocated(wiped(real_allocator()->memalign(alignment, size), 0, size), size,
                           alignment);
}

EXPORT void *aligned_alloc(size_t alignment, size_t size)
{
    return tally_allocated(wiped(real_allocator()->aligned_alloc(alignment, size), 0, size), size,
                           alignment);
}

EXPORT int posix_memalign(void **block, size_t alignment, size_t size)
{
    int failure = real_allocator()->posix_memalign(block, alignment, size);
    if (!failure)
        tally_allocated(wiped(*block, 0, size), size, alignment);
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

/* glibc's versions of the next four call malloc, but mimalloc brings its own that do not. */
EXPORT char *strndup(const char *text, size_t most)
{
    size_t length = strnlen(text, most);
    char *copy = malloc(length + 1);
    if (copy)
        *(char *)mempcpy(copy, text, length) = '\0';
    return copy;
}

EXPORT char *strdup(const char *text)
{
    size_t size = strlen(text) + 1;
    char *copy = malloc(size);
    return copy ? memcpy(copy, text, size) : NULL;
}

EXPORT wchar_t *wcsdup(const wchar_t *text)
{
    size_t size = (wcslen(text) + 1) * sizeof *text;
    wchar_t *copy = malloc(size);
    return copy ? memcpy(copy, text, size) : NULL;
}

/* Not through the header, whose fortified realpath is an inline function. */
EXPORT char *resolve_path(const char *path, char *resolved) __asm__("realpath");
char *resolve_path(const char *path, char *resolved)
{
    /* In a buffer from the allocator itself, as the stack may be small. */
    char *buffer = resolved ? resolved : real_allocator()->malloc(PATH_MAX);
    char *found = buffer ? real_allocator()->realpath(path, buffer) : NULL;
    if (resolved)
        return found;
    found = found ? strdup(found) : NULL;
    int saved_errno = errno;
    real.free(buffer);
    errno = saved_errno;
    return found;
}

/* Not an alias of ours, as the block may come from a program's own malloc. */
static void free_by_another_name(void *block)
{
    free(block);
}

#ifndef __clang__
#pragma GCC diagnostic ignored "-Wmissing-attributes"
#endif

/* The sized frees take the block first, and may ignore the rest. Some libraries use jemalloc's,
 * sdallocx, whenever it is there. */
ALSO(free_sized, free_by_another_name)
ALSO(free_aligned_sized, free_by_another_name)
ALSO(sdallocx, free_by_another_name)
ALSO(cfree, free_by_another_name)
ALSO(vfree, free_by_another_name)
ALSO(__libc_cfree, free)
ALSO(__libc_free, free)
ALSO(__libc_malloc, malloc)
ALSO(__libc_calloc, calloc)
ALSO(__libc_realloc, realloc)
ALSO(__libc_memalign, memalign)
ALSO(__libc_valloc, valloc)
ALSO(__libc_pvalloc, pvalloc)
ALSO(__posix_memalign, posix_memalign)
