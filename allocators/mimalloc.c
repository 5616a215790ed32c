#include "allocators/allocator.h"

#include <dlfcn.h>
#include <stdio.h>
#include <sys/single_threaded.h>

/* The start of mi_heap_area_t. */
struct area {
    void *blocks;
    size_t reserved, committed;
    size_t used; /* blocks */
    size_t block_size;
};

typedef bool area_visitor(const void *heap, const struct area *area, void *block, size_t size,
                          void *total);

typedef bool heap_walker(const void *heap, bool each_block, area_visitor *visitor, void *total);

static struct {
    int (*version)(void);
    void *(*thread_heap)(void), *(*main_heap)(void);
    heap_walker *visit_thread, *visit_heap;
} found;

static bool add_area(const void *heap, const struct area *area, void *block, size_t size,
                     void *total)
{
    (void)heap, (void)block, (void)size;
    *(uint64_t *)total += area->used * area->block_size;
    return true;
}

/* In later versions a thread has a "theap". A heap spans all threads, and only a lone one may walk
 * it. */
static bool walks_all_threads(void)
{
    return __libc_single_threaded && found.main_heap;
}

static bool find_functions(void)
{
    if (found.visit_thread)
        return true;
    if (!FIND_FUNCTION(found.version, RTLD_DEFAULT, "mi_version") ||
        !FIND_FUNCTION(found.visit_heap, RTLD_DEFAULT, "mi_heap_visit_blocks"))
        return false;
    if (FIND_FUNCTION(found.thread_heap, RTLD_DEFAULT, "mi_heap_get_default"))
        return FIND_FUNCTION(found.visit_thread, RTLD_DEFAULT, "mi_heap_visit_blocks");
    return FIND_FUNCTION(found.thread_heap, RTLD_DEFAULT, "mi_theap_get_default") &&
           FIND_FUNCTION(found.main_heap, RTLD_DEFAULT, "mi_heap_main") &&
           FIND_FUNCTION(found.visit_thread, RTLD_DEFAULT, "mi_theap_visit_blocks");
}

/* mimalloc keeps no live total, so this walks its pages. */
static bool mimalloc_held(uint64_t *bytes)
{
    *bytes = 0;
    if (!find_functions())
        return false;
    if (walks_all_threads())
        found.visit_heap(found.main_heap(), false, add_area, bytes);
    else
        found.visit_thread(found.thread_heap(), false, add_area, bytes);
    return true;
}

/* From version 3 on, a page that fills up leaves its thread's heap. */
static bool mimalloc_misses_blocks(void)
{
    return find_functions() && found.version() >= 300 && !walks_all_threads();
}

static const char *mimalloc_version(void)
{
    static char text[16];
    if (find_functions())
        snprintf(text, sizeof text, "%d", found.version());
    return text;
}

const struct allocator mimalloc_allocator = {
    .name = "mimalloc",
    .library = "libmimalloc.so.3",
    .older_library = "libmimalloc.so.2",
    .package = "libmimalloc3 or libmimalloc2.0",
    .held = mimalloc_held,
    .misses_blocks = mimalloc_misses_blocks,
    .version = mimalloc_version,
};
