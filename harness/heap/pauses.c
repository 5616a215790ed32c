#include "heap/pauses.h"

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

bool pauses_notice(struct pauses *pauses)
{
    if (pauses->ledger)
        pauses->noticed = pauses->ledger->pauses_asked;
    return pauses_are_open(pauses);
}

bool pauses_are_open(const struct pauses *pauses)
{
    return pauses->ledger && pauses->noticed != pauses->ledger->pauses_ended;
}

void pauses_end(struct pauses *pauses, uint64_t footprint_bytes)
{
    if (pauses->ledger)
        pauses->ledger->footprint_bytes = footprint_bytes;
    if (!pauses_are_open(pauses))
        return;
    pauses->ledger->pauses_ended = pauses->noticed;
    syscall(SYS_futex, &pauses->ledger->pauses_ended, FUTEX_WAKE, INT_MAX);
}

void pauses_expect(struct pauses *pauses, uint64_t heap_bytes)
{
    if (pauses->ledger)
        pauses->ledger->pause_from_bytes = heap_bytes;
}

uint64_t pauses_heap_bytes(const struct pauses *pauses)
{
    return pauses->ledger ? ledger_held_bytes(pauses->ledger) : 0;
}
