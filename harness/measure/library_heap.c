/*
 * The program defines malloc, so libraries call it ahead of any preloaded allocator. They free
 * without a size, so their few live blocks are listed. mapbench's own blocks skip all this.
 */
#include "measure/library_heap.h"

#include "base/heap.h"

#include <dlfcn.h>
#include <stdlib.h>

enum {
    BLOCKS_MAX = 32768
};

static struct {
    void *(*malloc)(size_t);
    void *(*calloc)(size_t, size_t);
    void *(*realloc)(void *, size_t);
    void (*free)(void *);
} next;

static bool is_counting, has_overflowed;

static inline void find_next(void)
{
    if (!next.free && !(FIND_FUNCTION(next.malloc, RTLD_NEXT, "malloc") &&
                        FIND_FUNCTION(next.calloc, RTLD_NEXT, "calloc") &&
                        FIND_FUNCTION(next.realloc, RTLD_NEXT, "realloc") &&
                        FIND_FUNCTION(next.free, RTLD_NEXT, "free")))
        abort();
}

/* A sanitizer needs malloc for itself, so a sanitized build measures through the plain one. */
#ifndef __SANITIZE_ADDRESS__

static struct listed_block {
    void *block;
    size_t size;
    enum heap_kind kind;
} blocks[BLOCKS_MAX];

static size_t block_count;

static void *list(void *block, size_t size)
{
    if (!is_counting)
        return block;
    has_overflowed |= block_count == BLOCKS_MAX;
    if (block && !has_overflowed) {
        blocks[block_count++] = (struct listed_block){block, size, heap_library_kind()};
        heap_charge(heap_library_kind(), 0, size);
    }
    /* libelf would go on without symbols, and the figures would be those of another replay. */
    return block || size ? heap_checked(block) : block;
}

static void unlist(const void *block)
{
    for (size_t i = block_count; i-- > 0;) {
        if (blocks[i].block == block) {
            heap_charge(blocks[i].kind, blocks[i].size, 0);
            blocks[i] = blocks[--block_count];
            return;
        }
    }
}

void *malloc(size_t size)
{
    find_next();
    return list(next.malloc(size), size);
}

void *calloc(size_t count, size_t size)
{
    find_next();
    return list(next.calloc(count, size), count * size);
}

void *realloc(void *block, size_t size)
{
    find_next();
    unlist(block);
    return list(next.realloc(block, size), size);
}

void free(void *block)
{
    find_next();
    unlist(block);
    next.free(block);
}

#endif

bool library_heap_start(const struct allocator *allocator, struct error *error)
{
    find_next();
    if (!allocator_prove(allocator, next.malloc, next.free, error))
        return false;
    heap_backend = (struct heap_backend){next.realloc, next.calloc, next.free};
    heap_restart();
    is_counting = true;
    return true;
}

void library_heap_pause(bool paused)
{
    is_counting = !paused;
}

bool library_heap_stop(struct error *error)
{
    is_counting = false;
    return !has_overflowed ||
           fail_measurement(error, "libraries held more than %d blocks at once", BLOCKS_MAX);
}
