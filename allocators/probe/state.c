#include "allocators/probe/state.h"

#include <sched.h>
#include <sys/single_threaded.h>

enum {
    SPINS = 50,
    PATIENCE = 400
};

#define CHUNK_BYTES (256 * KIB)

static struct wiped_on_fork before_joining;

struct wiped_on_fork *wiped_on_fork = &before_joining;
struct ledger *ledger;
struct account private_account, *account = &private_account;
struct probe_tables tables = {&shadow_tables, .generation = 1};
const struct allocator *proven_allocator;
const struct profiler *running_profiler;
struct range allocator_code;
size_t (*usable_size)(void *block);
PER_THREAD bool is_busy;

static PER_THREAD unsigned times_locked;

void probe_give_up(const char *reason)
{
    /* The private one is what a child starts from. */
    struct account *both[] = {&private_account, account};
    for (size_t i = 0; i < LENGTH(both); i++)
        if (!both[i]->trouble[0])
            memcpy(both[i]->trouble, reason, strnlen(reason, TROUBLE_MAX - 1));
}

void probe_lock(void)
{
    if (times_locked++ || __libc_single_threaded)
        return;
    /* Looking before trying would fetch the line twice; looking often takes it from its holder. */
    for (unsigned tries = 0;
         atomic_exchange_explicit(&wiped_on_fork->is_locked, true, memory_order_acquire); tries++) {
        if (tries >= SPINS)
            sched_yield();
        for (int i = 0; i < PATIENCE; i++)
            atomic_signal_fence(memory_order_seq_cst);
    }
}

void probe_unlock(void)
{
    if (!--times_locked)
        atomic_store_explicit(&wiped_on_fork->is_locked, false, memory_order_release);
}

void *probe_reserve(size_t size)
{
    static struct chunk {
        size_t used;
        char bytes[CHUNK_BYTES - sizeof(size_t)];
    } * chunk;
    size = round_up(size, sizeof(uint64_t));
    if (!chunk || chunk->used + size > sizeof chunk->bytes)
        chunk = shadow_map(sizeof *chunk);
    if (!chunk)
        return NULL;
    chunk->used += size;
    return chunk->bytes + chunk->used - size;
}
