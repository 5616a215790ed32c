#include "heap/layouts.h"

#include <unistd.h>

#define GLIBC_ARENA_BYTES (64 * MIB)
#define JEMALLOC_SMALL_PAGES 4 /* blocks of so many pages have none of their neighbours' */
#define TCMALLOC_PAGE_BYTES (8 * KIB)
#define TCMALLOC_SMALL_BYTES (256 * KIB)
#define TCMALLOC_BATCH_BYTES (64 * KIB)
#define TCMALLOC_BATCH_BLOCKS 32
#define MIMALLOC_SLICE_BYTES (64 * KIB)

/* Its other mappings hold one block each. */
static bool glibc_owns(const struct region *region)
{
    return same_text(region->name, "[heap]") ||
           (region->start % GLIBC_ARENA_BYTES == 0 && strstr(region->flags, " nr "));
}

static bool owns_any(const struct region *region)
{
    (void)region;
    return true;
}

/* A block in a row ends in the next one's first word. One that is mapped alone cannot. */
static struct range glibc_extent(const struct live_block *block)
{
    struct range extent = live_block_range(block);
    extent.start -= block->usable_size % (2 * sizeof(size_t)) ? sizeof(size_t) : 2 * sizeof(size_t);
    return extent;
}

/* A large block gets one page more, so that it can start at a random cache line. */
static struct range jemalloc_extent(const struct live_block *block)
{
    uint64_t page = (uint64_t)getpagesize(), start = block->address - block->address % page;
    return block->usable_size < JEMALLOC_SMALL_PAGES * page
               ? live_block_range(block)
               : (struct range){start, start + block->usable_size + page};
}

static struct range no_slab(const struct live_block *block)
{
    (void)block;
    return (struct range){0};
}

/* A slab starts at a page, a whole number of blocks before this one. */
static uint64_t slab_start(const struct live_block *block, uint64_t page_bytes)
{
    uint64_t start = block->address - block->address % page_bytes;
    for (uint64_t pages = 0; pages < block->usable_size / BLOCK_ALIGNMENT && pages < 64; pages++)
        if ((block->address - start + pages * page_bytes) % block->usable_size == 0)
            return start - pages * page_bytes;
    return start;
}

/* It is the fewest pages that its blocks fill exactly. */
static struct range jemalloc_slab(const struct live_block *block)
{
    uint64_t page = (uint64_t)getpagesize(), size = block->usable_size;
    if (!size || size >= JEMALLOC_SMALL_PAGES * page)
        return (struct range){0};
    uint64_t start = slab_start(block, page);
    return (struct range){start, start + size / MIN(size & -size, page) * page};
}

/* It holds a quarter of a batch at least, and wastes an eighth at most. */
static struct range tcmalloc_slab(const struct live_block *block)
{
    uint64_t size = block->usable_size;
    if (!size || size > TCMALLOC_SMALL_BYTES)
        return (struct range){0};
    uint64_t batch = MIN(TCMALLOC_BATCH_BYTES / size, TCMALLOC_BATCH_BLOCKS);
    uint64_t length = round_up(MAX(batch / 4, 1) * size, TCMALLOC_PAGE_BYTES);
    while (length % size > length / 8)
        length += TCMALLOC_PAGE_BYTES;
    uint64_t start = slab_start(block, TCMALLOC_PAGE_BYTES);
    return (struct range){start, start + length};
}

static struct range mimalloc_slab(const struct live_block *block)
{
    return (struct range){block->address - block->address % MIMALLOC_SLICE_BYTES,
                          round_up(block->address + block->usable_size, MIMALLOC_SLICE_BYTES)};
}

static uint64_t glibc_cost(uint64_t size)
{
    return MAX(round_up(size + sizeof(size_t), 2 * sizeof(size_t)), 4 * sizeof(size_t));
}

/* Size classes are 16 bytes apart, until `steps` of them span a doubling. */
static uint64_t size_class(uint64_t size, uint64_t steps)
{
    if (size <= BLOCK_ALIGNMENT)
        return BLOCK_ALIGNMENT;
    uint64_t power = (uint64_t)1 << (63 - __builtin_clzll(size - 1));
    return round_up(size, MAX(power / steps, 2 * BLOCK_ALIGNMENT));
}

static uint64_t four_classes_cost(uint64_t size)
{
    return size_class(size, 4);
}

/* It merges some classes above 256 bytes, so a block may cost one step more. */
static uint64_t tcmalloc_cost(uint64_t size)
{
    return size > TCMALLOC_SMALL_BYTES ? round_up(size, TCMALLOC_PAGE_BYTES) : size_class(size, 8);
}

static uint64_t least_cost(uint64_t size)
{
    return round_up(size, 2 * (uint64_t)BLOCK_ALIGNMENT);
}

const struct heap_layout *heap_layout_of(const struct allocator *allocator)
{
    static const struct heap_layout glibc = {true, glibc_owns, glibc_extent, no_slab, glibc_cost},
                                    jemalloc = {false, owns_any, jemalloc_extent, jemalloc_slab,
                                                four_classes_cost},
                                    tcmalloc = {false, owns_any, live_block_range, tcmalloc_slab,
                                                tcmalloc_cost},
                                    mimalloc = {false, owns_any, live_block_range, mimalloc_slab,
                                                four_classes_cost},
                                    unknown = {false, owns_any, live_block_range, no_slab,
                                               least_cost};
    return same_text(allocator->name, glibc_allocator.name)      ? &glibc
           : same_text(allocator->name, jemalloc_allocator.name) ? &jemalloc
           : same_text(allocator->name, tcmalloc_allocator.name) ? &tcmalloc
           : same_text(allocator->name, mimalloc_allocator.name) ? &mimalloc
                                                                 : &unknown;
}
