#include "allocators/allocator.h"

#include <dlfcn.h>
#include <stdio.h>

/* The start of mi_heap_area_t. */
struct area {
    void *blocks;
    size_t reserved, committed;
    size_t used; /* blocks */
    size_t block_size;
};

typedef bool area_visitor(const void *heap, const struct area *area, void *block, size_t size,
                          void *total);

static bool add_area(const void *heap, const struct area *area, void *block, size_t size,
                     void *total)
{
    (void)heap, (void)block, (void)size;
    *(uint64_t *)total += area->used * area->block_size;
    return true;
}

/* mimalloc keeps no live total, so this walks the calling thread's heap. */
static bool mimalloc_held(uint64_t *bytes)
{
    static void *(*default_heap)(void);
    static bool (*visit)(const void *heap, bool each_block, area_visitor *visitor, void *total);
    *bytes = 0;
    /* Later versions call a thread's heap a theap. */
    if (!visit &&
        !(FIND_FUNCTION(default_heap, RTLD_DEFAULT, "mi_theap_get_default") &&
          FIND_FUNCTION(visit, RTLD_DEFAULT, "mi_theap_visit_blocks")) &&
        !(FIND_FUNCTION(default_heap, RTLD_DEFAULT, "mi_heap_get_default") &&
          FIND_FUNCTION(visit, RTLD_DEFAULT, "mi_heap_visit_blocks")))
        return false;
    visit(default_heap(), false, add_area, bytes);
    return true;
}

static const char *mimalloc_version(void)
{
    static char text[16];
    int (*version)(void);
    if (FIND_FUNCTION(version, RTLD_DEFAULT, "mi_version"))
        snprintf(text, sizeof text, "%d", version());
    return text;
}

const struct allocator mimalloc_allocator = {
    .name = "mimalloc",
    .library = "libmimalloc.so.3",
    .older_library = "libmimalloc.so.2",
    .package = "libmimalloc3 or libmimalloc2.0",
    .held = mimalloc_held,
    .version = mimalloc_version,
};
