/* The program defines malloc itself, so libraries and plug-ins call it ahead of any that is
 * preloaded. mapbench's own blocks, which are freed with their size, skip all this. */
#include "bench/library_heap.h"

#include "allocators/interpose/interpose.h"
#include "base/heap.h"

#include <stdlib.h>

_Static_assert((int)HEAP_KINDS <= SHADOW_TAGS, "a block's tag is its kind");

#pragma weak real_allocator /* builds for tests do not interpose */

static bool has_started, is_counting, has_missed;

void *tally_allocated(void *block, size_t size, size_t alignment)
{
    (void)alignment;
    if (!is_counting)
        return block;
    if (block) {
        enum heap_kind kind = heap_library_kind();
        has_missed |= shadow_put(block, (struct block_note){size, kind + 1}) != NOTED;
        heap_charge(kind, 0, size);
    }
    /* libelf would go on without symbols, and the figures would be those of another replay. */
    return block || size ? heap_checked(block) : block;
}

struct block_note tally_take(const void *block)
{
    return has_started ? shadow_take(block) : (struct block_note){0};
}

void tally_release(struct block_note note)
{
    if (note.tag)
        heap_charge(note.tag - 1, note.size, 0);
}

void tally_put_back(const void *block, struct block_note note)
{
    if (note.tag)
        shadow_put(block, note);
}

bool library_heap_start(const struct allocator *allocator, struct error *error)
{
    if (!real_allocator)
        return fail_measurement(error, "this build cannot count the heap of libraries");
    const struct real_allocator *real = real_allocator();
    if (!allocator_prove(allocator, real->malloc, real->free, error))
        return false;
    library_heap_count();
    return true;
}

void library_heap_count(void)
{
    const struct real_allocator *real = real_allocator ? real_allocator() : NULL;
    if (real)
        heap_backend = (struct heap_backend){real->realloc, real->calloc, real->free};
    heap_restart();
    has_started = is_counting = true;
}

void library_heap_pause(bool paused)
{
    is_counting = !paused;
}

bool library_heap_stop(struct error *error)
{
    is_counting = false;
    return !has_missed ||
           fail_measurement(error, "a block was freed through an allocator's own interface");
}
