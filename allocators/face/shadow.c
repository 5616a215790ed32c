#include "allocators/face/shadow.h"

#include <errno.h>
#include <stdatomic.h>
#include <sys/syscall.h>
#include <unistd.h>

/*
 * A cell shadows every 8 bytes of address space, in a table of three levels that is mapped on
 * first use. A block too large for its first cell spells its size in the next four, which it owns.
 */
enum {
    TOP_BITS = 11,
    MIDDLE_BITS = 13,
    CELL_BITS = 21,
    GRAIN_BITS = 3,
    SIZE_BITS = 12,
    LARGE = (1 << SIZE_BITS) - 1,
    LARGE_CELLS = 4
};

typedef void *_Atomic slot;

static slot size_cells[1 << TOP_BITS], word_cells[SHADOW_WORDS][1 << TOP_BITS];

/* By system call, because mmap itself may be a stand-in. */
void *shadow_map(size_t size)
{
    int saved_errno = errno;
    // NOLINTNEXTLINE(*-int-to-ptr)
    void *fresh = (void *)syscall(SYS_mmap, NULL, size, PROT_READ | PROT_WRITE,
                                  MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0L);
    if (fresh != MAP_FAILED) {
        madvise(fresh, size, ADVICE_OF_PROBE);
        madvise(fresh, size, MADV_NOHUGEPAGE);
    }
    errno = saved_errno;
    return fresh == MAP_FAILED ? NULL : fresh;
}

void *shadow_map_file(int fd, size_t size, uint64_t offset)
{
    // NOLINTNEXTLINE(*-int-to-ptr)
    void *mapped = (void *)syscall(SYS_mmap, NULL, size, PROT_READ | PROT_WRITE,
                                   MAP_SHARED | MAP_NORESERVE, fd, offset);
    return mapped == MAP_FAILED ? NULL : mapped;
}

static __attribute__((cold, noinline)) void *fill(slot *empty, size_t size)
{
    void *fresh = shadow_map(size), *rival = NULL;
    if (!fresh || atomic_compare_exchange_strong(empty, &rival, fresh))
        return fresh;
    syscall(SYS_munmap, fresh, size);
    return rival;
}

static ALWAYS_INLINE void *follow(slot *from, size_t size, bool create)
{
    void *level = atomic_load_explicit(from, memory_order_acquire);
    return level || !create ? level : fill(from, size);
}

/* The top bits of a pointer may hold a tag, and are ignored. */
static ALWAYS_INLINE void *cell_of(slot *top, size_t cell_size, const void *block, size_t index,
                                   bool create)
{
    uint64_t cell = ((uintptr_t)block >> GRAIN_BITS) + index;
    slot *middle = follow(&top[(cell >> (MIDDLE_BITS + CELL_BITS)) % (1 << TOP_BITS)],
                          sizeof(slot) << MIDDLE_BITS, create);
    char *cells = middle ? follow(&middle[(cell >> CELL_BITS) % (1 << MIDDLE_BITS)],
                                  cell_size << CELL_BITS, create)
                         : NULL;
    return cells ? cells + cell % (1 << CELL_BITS) * cell_size : NULL;
}

static ALWAYS_INLINE enum noted put_cell(const void *block, size_t index, uint64_t value)
{
    uint16_t *cell = cell_of(size_cells, sizeof *cell, block, index, true);
    if (!cell || *cell)
        return cell ? ALREADY_NOTED : NO_ROOM;
    *cell = (uint16_t)value;
    return NOTED;
}

enum noted shadow_put(const void *block, struct block_note note)
{
    enum noted noted = put_cell(block, 0, note.tag << SIZE_BITS | MIN(note.size, LARGE));
    for (size_t i = 0; note.size >= LARGE && i < LARGE_CELLS && noted == NOTED; i++)
        noted = put_cell(block, 1 + i, (uint64_t)note.size >> 16 * i);
    return noted;
}

static ALWAYS_INLINE uint32_t take_cell(const void *block, size_t index)
{
    uint16_t *cell = cell_of(size_cells, sizeof *cell, block, index, false);
    if (!cell)
        return 0;
    uint16_t value = *cell;
    *cell = 0;
    return value;
}

struct block_note shadow_take(const void *block)
{
    uint32_t first = take_cell(block, 0);
    struct block_note note = {.size = first & LARGE, .tag = first >> SIZE_BITS};
    if (note.size < LARGE)
        return note;
    note.size = 0;
    for (size_t i = 0; i < LARGE_CELLS; i++)
        note.size |= (uint64_t)take_cell(block, 1 + i) << 16 * i;
    return note;
}

/* `first` is the number of the first of these cells. */
static void add_up_cells(const uint16_t *cells, uint64_t first, uint64_t *next, uint64_t *bytes,
                         uint64_t *blocks)
{
    for (uint64_t cell = MAX(first, *next); cell < first + (1 << CELL_BITS);
         cell = MAX(cell + 1, *next)) {
        if (!cells[cell - first])
            continue;
        const void *block = (const void *)(cell << GRAIN_BITS); // NOLINT(*-int-to-ptr)
        struct block_note note = shadow_take(block);
        shadow_put(block, note);
        *bytes += note.size;
        *blocks += 1;
        *next = cell + 1 + (note.size < LARGE ? 0 : LARGE_CELLS);
    }
}

void shadow_add_up(uint64_t *bytes, uint64_t *blocks)
{
    uint64_t next = 0;
    for (uint64_t top = 0; top < LENGTH(size_cells); top++) {
        slot *middle = size_cells[top];
        for (uint64_t i = 0; middle && i < 1 << MIDDLE_BITS; i++)
            if (middle[i])
                add_up_cells(middle[i], (top << MIDDLE_BITS | i) << CELL_BITS, &next, bytes,
                             blocks);
    }
}

uint32_t *shadow_word(const void *block, enum shadow_word which)
{
    return cell_of(word_cells[which], sizeof(uint32_t), block, 0, true);
}
