#include "allocators/probe/readable.h"

#include <errno.h>
#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#define PAGE_BYTES (4 * KIB) /* the smallest */
#define GAP_MAX (8 * MIB)
#define UNLIKELY_WORD 0x9e3779b9L

/* A wait that is over at once. Sandboxes allow it, as every lock needs it. */
bool is_readable(uint64_t address)
{
    int saved_errno = errno;
    bool can = syscall(SYS_futex, address & ~(uint64_t)7, FUTEX_WAIT_PRIVATE, UNLIKELY_WORD,
                       &(struct timespec){0}) == 0 ||
               errno == EAGAIN || errno == ETIMEDOUT || errno == EINTR;
    errno = saved_errno;
    return can;
}

bool readable_reach(struct range *known, uint64_t address)
{
    while (address >= known->end && address - known->end < GAP_MAX && is_readable(known->end))
        known->end += PAGE_BYTES;
    return range_has(*known, address) || is_readable(address);
}

static PER_THREAD struct range known_to_thread;

static __attribute__((noinline)) void move_to(uint64_t stack_pointer)
{
    struct range known = known_to_thread;
    /* The range starts at the deepest point so far; coroutines' stacks lie further apart. */
    uint64_t page = stack_pointer & ~(PAGE_BYTES - 1);
    struct range deeper = {page, page + PAGE_BYTES};
    if (known.start - page <= 16 * PAGE_BYTES && readable_reach(&deeper, known.start - 1) &&
        deeper.end == known.start)
        deeper.end = known.end;
    known_to_thread = deeper;
}

struct range *readable_from(uint64_t stack_pointer)
{
    if (!range_has(known_to_thread, stack_pointer))
        move_to(stack_pointer);
    return &known_to_thread;
}
