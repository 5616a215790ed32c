#include "allocators/probe/sizes.h"

#include <stdatomic.h>
#include <sys/mman.h>

/*
 * A 16-bit cell shadows every 8 bytes of address space. A block too large for its first cell
 * spells its size in the next four, which it also owns. Regions of cells are mapped on first use.
 */
enum {
    ADDRESS_BITS = 48,
    REGION_BITS = 26,
    GRAIN = 8,
    LARGE = UINT16_MAX,
    LARGE_CELLS = 4
};

#define REGION_CELLS (((size_t)1 << REGION_BITS) / GRAIN)

static uint16_t *_Atomic regions[(size_t)1 << (ADDRESS_BITS - REGION_BITS)];

static uint16_t *map_region(uint16_t *_Atomic *slot)
{
    uint16_t *fresh = mmap(NULL, REGION_CELLS * sizeof *fresh, PROT_READ | PROT_WRITE,
                           MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    uint16_t *rival = NULL;
    if (fresh == MAP_FAILED)
        return NULL;
    if (atomic_compare_exchange_strong(slot, &rival, fresh))
        return fresh;
    munmap(fresh, REGION_CELLS * sizeof *fresh);
    return rival;
}

static inline uint16_t *cell_of(const void *block, size_t index, bool create)
{
    /* The top bits of a pointer may hold a tag. */
    uint64_t cell =
        ((uint64_t)(uintptr_t)block & (((uint64_t)1 << ADDRESS_BITS) - 1)) / GRAIN + index;
    uint16_t *_Atomic *slot = &regions[cell / REGION_CELLS];
    uint16_t *region = atomic_load_explicit(slot, memory_order_acquire);
    if (!region && create)
        region = map_region(slot);
    return region ? region + cell % REGION_CELLS : NULL;
}

enum noted sizes_put(const void *block, size_t size)
{
    for (size_t i = size < LARGE ? 1 : 1 + LARGE_CELLS; i-- > 0;) {
        uint16_t *cell = cell_of(block, i, true);
        if (!cell)
            return NO_ROOM;
        if (*cell)
            return ALREADY_NOTED;
        *cell = (uint16_t)(i ? (uint64_t)size >> 16 * (i - 1) : MIN(size, LARGE));
    }
    return NOTED;
}

static inline uint64_t take_cell(const void *block, size_t index)
{
    uint16_t *cell = cell_of(block, index, false);
    if (!cell)
        return 0;
    uint16_t value = *cell;
    *cell = 0;
    return value;
}

size_t sizes_take(const void *block)
{
    uint64_t size = take_cell(block, 0);
    if (size < LARGE)
        return size;
    size = 0;
    for (size_t i = 0; i < LARGE_CELLS; i++)
        size |= take_cell(block, 1 + i) << 16 * i;
    return size;
}
