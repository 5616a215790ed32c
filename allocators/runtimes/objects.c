#include "allocators/runtimes/objects.h"

#include "allocators/probe/join.h"
#include "allocators/probe/pause.h"

enum {
    PUBLISHED_SHARE = 1024 /* the ledger lags by this fraction, or by PUBLISHED_STEP */
};

#define PUBLISHED_STEP (4 * KIB)

static uint64_t published_bytes;

static void count(int64_t bytes)
{
    probe_lock();
    object_bytes += (uint64_t)bytes;
    int64_t change = (int64_t)(object_bytes - published_bytes),
            step = (int64_t)MAX(PUBLISHED_STEP, object_bytes / PUBLISHED_SHARE);
    if (change > step || change < -step) {
        published_bytes = object_bytes;
        account->object_bytes += change;
        ledger->object_bytes += change;
    }
    probe_unlock();
}

bool objects_note(const void *object, size_t size, uint32_t slack, uint32_t stack)
{
    join();
    uint32_t *origin = shadow_word(object, size, SHADOW_ORIGIN);
    enum noted noted =
        origin ? shadow_put(object, (struct block_note){size, tables.generation}) : NO_ROOM;
    if (noted != NOTED)
        return noted != NO_ROOM;
    *origin = (union origin){.stack = stack % (1 << STACK_ID_BITS),
                             .is_object = true,
                             .small_slack = slack & SMALL_SLACK_MAX}
                  .bits;
    count((int64_t)size);
    return true;
}

void objects_forget(const void *object)
{
    size_t size = shadow_small_size(object);
    uint32_t *origin = size ? shadow_word(object, size, SHADOW_ORIGIN) : NULL;
    if (!origin || !(union origin){*origin}.is_object)
        return;
    join();
    if (pause_is_due(account->live_bytes, size))
        pause_for_reading();
    shadow_take(object);
    count(-(int64_t)size);
}
