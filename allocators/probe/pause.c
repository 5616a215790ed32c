#include "allocators/probe/pause.h"

#include <errno.h>
#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#define LEAST_DROP_BYTES (32 * KIB)

enum {
    DROP_SHARE = 256,     /* of the high: a smaller drop changes no profile that anyone could see */
    PATIENCE_SECONDS = 30 /* mapbench may be busy with a large tree, but is never this late */
};

uint64_t object_bytes;

static _Atomic uint64_t high_bytes; /* since the last drop */

bool pause_is_due(uint64_t live, uint64_t size)
{
    live += object_bytes;
    uint64_t high = atomic_load_explicit(&high_bytes, memory_order_relaxed);
    if (live > high)
        atomic_store_explicit(&high_bytes, high = live, memory_order_relaxed);
    /* A heap may be mostly a reservation that was never touched. */
    uint64_t drop = high - live + size;
    if (drop < LEAST_DROP_BYTES || drop < MIN(high, ledger->footprint_bytes) / DROP_SHARE)
        return false;
    atomic_store_explicit(&high_bytes, live - size, memory_order_relaxed);
    return ledger_held_bytes(ledger) >= ledger->pause_from_bytes;
}

__attribute__((cold, noinline)) void pause_for_reading(void)
{
    int saved_errno = errno;
    uint32_t ticket = ++ledger->pauses_asked, ended;
    /* It does nothing, but stops for a tracer, which then need not find out at its next tick. */
    syscall(SYS_madvise, NULL, 0L, MADV_DONTNEED);
    while ((int32_t)((ended = ledger->pauses_ended) - ticket) < 0 &&
           (syscall(SYS_futex, &ledger->pauses_ended, FUTEX_WAIT, ended,
                    &(struct timespec){PATIENCE_SECONDS}) == 0 ||
            errno == EAGAIN || errno == EINTR))
        ;
    errno = saved_errno;
}
