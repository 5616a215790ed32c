/* Anonymous memory that the program maps for itself, and not through its allocator. */
#include "allocators/probe/join.h"
#include "allocators/probe/stacks.h"
#include "allocators/runtimes/hooks.h"

#include <errno.h>
#include <stdarg.h>
#include <sys/syscall.h>
#include <unistd.h>

static struct range pages_of(const void *start, size_t size)
{
    return (struct range){(uintptr_t)start,
                          (uintptr_t)start + round_up(size, (uint64_t)getpagesize())};
}

static void remember(struct range range, struct own_mapping like)
{
    if (range.start >= range.end || tables.mapping_count == MAPPINGS_MAX)
        return;
    tables.mappings[tables.mapping_count++] =
        (struct own_mapping){range, like.stack, like.is_arena};
    stacks_charge(like.stack, POOL_MAPPED, (int64_t)(range.end - range.start), 1, false);
}

/* Returns whether any of it was the program's own. */
static bool forget(struct range gone)
{
    bool was_own = false;
    for (size_t i = tables.mapping_count; i-- > 0;) {
        struct own_mapping old = tables.mappings[i];
        if (old.range.end <= gone.start || old.range.start >= gone.end)
            continue;
        tables.mappings[i] = tables.mappings[--tables.mapping_count];
        stacks_charge(old.stack, POOL_MAPPED, -(int64_t)(old.range.end - old.range.start), -1,
                      false);
        remember((struct range){old.range.start, gone.start}, old);
        remember((struct range){gone.end, old.range.end}, old);
        was_own = true;
    }
    return was_own;
}

static bool unmapped(struct range gone)
{
    if (!tables.mappings)
        return false;
    join();
    probe_lock();
    bool was_own = forget(gone);
    probe_unlock();
    return was_own;
}

static void mapped(struct range range)
{
    join();
    uint32_t stack = stacks_here();
    probe_lock();
    if (tables.mappings || (tables.mappings = shadow_map(MAPPINGS_MAX * sizeof *tables.mappings)))
        remember(range, (struct own_mapping){.stack = stack, python_is_allocating});
    probe_unlock();
    node_note_mapping(range.end - range.start);
}

// NOLINTBEGIN(*-int-to-ptr)

EXPORT void *map_memory(void *wish, size_t size, int protection, int flags, int fd,
                        off_t offset) __asm__("mmap");
void *map_memory(void *wish, size_t size, int protection, int flags, int fd, off_t offset)
{
    void *start = (void *)syscall(SYS_mmap, wish, size, protection, flags, fd, offset);
    if (start == MAP_FAILED)
        return start;
    if (flags & MAP_FIXED)
        unmapped(pages_of(start, size));
    /* Before the allocator is known, nothing tells its calls from the program's. */
    if (!(flags & MAP_ANONYMOUS) || !proven_allocator ||
        range_has(allocator_code, (uintptr_t)__builtin_return_address(0)))
        return start;
    int saved_errno = errno;
    madvise(start, size, is_busy ? ADVICE_OF_PROBE : ADVICE_OF_PROGRAM);
    errno = saved_errno;
    if (records_stacks && !is_busy)
        mapped(pages_of(start, size));
    return start;
}

EXPORT __typeof__(map_memory) map_memory_64 __asm__("mmap64") __attribute__((alias("mmap")));

EXPORT int munmap(void *start, size_t size)
{
    if (!tables.mappings)
        return (int)syscall(SYS_munmap, start, size);
    /* mapbench looks just before the call, and another thread may get the range just after it. */
    join();
    probe_lock();
    int failure = (int)syscall(SYS_munmap, start, size);
    if (!failure)
        forget(pages_of(start, size));
    probe_unlock();
    return failure;
}

EXPORT void *mremap(void *old, size_t old_size, size_t size, int flags, ...)
{
    va_list rest;
    va_start(rest, flags);
    void *wish = flags & MREMAP_FIXED ? va_arg(rest, void *) : NULL;
    va_end(rest);
    void *start = (void *)syscall(SYS_mremap, old, old_size, size, flags, wish);
    if (start != MAP_FAILED && unmapped(pages_of(old, old_size)))
        mapped(pages_of(start, size));
    return start;
}

// NOLINTEND(*-int-to-ptr)
