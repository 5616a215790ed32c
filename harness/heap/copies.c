#include "heap/copies.h"

void copies_free(struct copies *copies)
{
    array_for_each(struct copy, copy, &copies->list)
        array_free(HEAP_ANALYSIS, &copy->remnants);
    array_free(HEAP_ANALYSIS, &copies->list);
}

struct copy *copies_find(const struct copies *copies, pid_t pid)
{
    for (size_t i = copies->list.count; i-- > 0;)
        if (copies->list.items[i].pid == pid)
            return &copies->list.items[i];
    return NULL;
}

struct copy *copies_youngest(const struct copies *copies, pid_t owner)
{
    for (size_t i = copies->list.count; i-- > 0;)
        if (copies->list.items[i].owner == owner)
            return &copies->list.items[i];
    return NULL;
}

void copies_add(struct copies *copies, pid_t pid, pid_t owner, uint64_t serial,
                uint64_t inherited_bytes)
{
    const struct copy *sibling = copies_youngest(copies, owner);
    struct copy added = {pid, owner, serial, sibling ? sibling->siblings : serial, inherited_bytes};
    *array_push(HEAP_ANALYSIS, &copies->list) = added;
}

static struct copy *older_sibling(const struct copies *copies, struct copy *copy)
{
    for (struct copy *older = copy; older > copies->list.items;)
        if ((--older)->siblings == copy->siblings)
            return older;
    return NULL;
}

/* Returns what it cannot have. */
static uint64_t give(struct copy *heir, struct remnant remnant)
{
    if (!heir || heir->serial <= remnant.birth)
        return remnant.bytes;
    uint64_t room = heir->inherited_bytes - heir->passed_bytes;
    struct remnant *same = NULL;
    array_for_each(struct remnant, held, &heir->remnants) {
        room -= held->bytes;
        same = held->birth == remnant.birth ? held : same;
    }
    if (!same)
        *(same = array_push(HEAP_ANALYSIS, &heir->remnants)) = (struct remnant){remnant.birth};
    same->bytes += MIN(remnant.bytes, room);
    return remnant.bytes - MIN(remnant.bytes, room);
}

uint64_t copies_leave(struct copies *copies, pid_t owner, struct remnant remnant)
{
    return give(copies_youngest(copies, owner), remnant);
}

/* Which blocks it freed is not known, so they are taken to be those that only it still had. */
uint64_t copies_note_frees(struct copies *copies, struct copy *copy, uint64_t left_bytes)
{
    uint64_t gone = 0;
    array_for_each(struct remnant, held, &copy->remnants) {
        uint64_t unpassed = copy->inherited_bytes - copy->passed_bytes;
        uint64_t bytes = MIN(held->bytes, unpassed - MIN(unpassed, left_bytes));
        held->bytes -= bytes;
        copy->passed_bytes += bytes;
        gone += bytes ? give(older_sibling(copies, copy), (struct remnant){held->birth, bytes}) : 0;
    }
    return gone;
}

uint64_t copies_end(struct copies *copies, pid_t pid, uint64_t own_bytes)
{
    struct copy *ended = copies_find(copies, pid), *child = copies_youngest(copies, pid);
    uint64_t gone = 0;
    if (ended) {
        struct copy *heir = child ? child : older_sibling(copies, ended);
        array_for_each(const struct remnant, held, &ended->remnants)
            gone += give(heir, *held);
    }
    gone += give(child, (struct remnant){0, own_bytes});
    array_for_each(struct copy, copy, &copies->list)
        copy->owner = copy->owner == pid ? 0 : copy->owner;
    if (ended) {
        array_free(HEAP_ANALYSIS, &ended->remnants);
        copies->list.count--;
        memmove(ended, ended + 1,
                (size_t)(copies->list.items + copies->list.count - ended) * sizeof *ended);
    }
    return gone;
}
