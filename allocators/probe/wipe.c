#include "allocators/probe/wipe.h"

#include <errno.h>
#include <sys/mman.h>
#include <unistd.h>

/* Reading a page that is not there costs a fault, and a page table. Asking costs a system call. */
#define ASKED_FROM_BYTES (64 * KIB)

enum {
    PAGES_AT_ONCE = 512 /* the answers lie on the program's stack */
};

static void wipe_range(char *at, const char *end)
{
    for (; at < end && (uintptr_t)at % sizeof(uint64_t); at++)
        if (*at)
            *at = 0;
    for (; end - at >= (ptrdiff_t)sizeof(uint64_t); at += sizeof(uint64_t))
        if (*(uint64_t *)at)
            *(uint64_t *)at = 0;
    for (; at < end; at++)
        if (*at)
            *at = 0;
}

static __attribute__((noinline)) void wipe_resident(char *start, char *end)
{
    const size_t page = (size_t)getpagesize();
    unsigned char states[PAGES_AT_ONCE];
    int saved_errno = errno;
    for (char *at = start - (uintptr_t)start % page; at < end;) {
        size_t pages = MIN(round_up((size_t)(end - at), page) / page, PAGES_AT_ONCE);
        if (mincore(at, pages * page, states) != 0)
            break;
        for (size_t i = 0; i < pages; i++, at += page)
            if (states[i] & 1)
                wipe_range(MAX(at, start), MIN(at + page, end));
    }
    errno = saved_errno;
}

static size_t length_of(void *block, size_t size)
{
    return usable_size ? usable_size(block) : size;
}

static void wipe(void *block, size_t kept, size_t size)
{
    char *start = (char *)block + kept, *end = (char *)block + length_of(block, size);
    if (end - start >= (ptrdiff_t)ASKED_FROM_BYTES)
        wipe_resident(start, end);
    else
        wipe_range(start, end);
}

const struct wiper zero_wiper = {length_of, wipe};
