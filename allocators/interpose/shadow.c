#include "allocators/interpose/shadow.h"

#include <errno.h>
#include <stdatomic.h>
#include <sys/syscall.h>
#include <unistd.h>

typedef void *_Atomic slot;

struct shadow_tables shadow_tables;

/* By system call, because mmap itself may be a stand-in. */
void *shadow_map(size_t size)
{
    int saved_errno = errno;
    // NOLINTNEXTLINE(*-int-to-ptr)
    void *fresh = (void *)syscall(SYS_mmap, NULL, size, PROT_READ | PROT_WRITE,
                                  MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0L);
    if (fresh != MAP_FAILED) {
        madvise(fresh, size, ADVICE_OF_PROBE);
        madvise(fresh, size, MADV_DONTDUMP);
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

static ALWAYS_INLINE void *cell_at(struct shadow_table *table, struct shadow_place place,
                                   size_t cell_size, unsigned leaf_bits, bool create)
{
    slot *middle = follow(&table->middles[place.top], sizeof(slot) << SHADOW_MIDDLE_BITS, create);
    char *cells = middle ? follow(&middle[place.middle], cell_size << leaf_bits, create) : NULL;
    return cells ? cells + place.cell * cell_size : NULL;
}

static ALWAYS_INLINE small_cell *small_cell_of(const void *block, bool create)
{
    return cell_at(&shadow_tables.small, small_place((uintptr_t)block), sizeof(small_cell),
                   SMALL_LEAF_BITS, create);
}

static ALWAYS_INLINE struct large_cell *large_cell_of(const void *block, bool create)
{
    return cell_at(&shadow_tables.large, large_place((uintptr_t)block), sizeof(struct large_cell),
                   LARGE_LEAF_BITS, create);
}

static union large_head head_of(const struct large_cell *cell)
{
    return (union large_head){cell ? atomic_load_explicit(&cell->head, memory_order_relaxed) : 0};
}

static unsigned offset_of(const void *block)
{
    return (uintptr_t)block % LARGE_BLOCK_BYTES / BLOCK_ALIGNMENT;
}

static __attribute__((noinline)) enum noted put_large(const void *block, struct block_note note)
{
    struct large_cell *cell = large_cell_of(block, true);
    union large_head head = head_of(cell);
    if (!cell || (head.tag && !head.is_leaving))
        return cell ? ALREADY_NOTED : NO_ROOM;
    head.bits = 0;
    head.size = note.size & (((uint64_t)1 << ADDRESS_BITS) - 1);
    head.tag = note.tag & SHADOW_TAGS;
    head.offset = offset_of(block) % (LARGE_BLOCK_BYTES / BLOCK_ALIGNMENT);
    atomic_store_explicit(&cell->head, head.bits, memory_order_relaxed);
    cell->reach = (uint32_t)MAX(cell->reach, MIN(note.size / LARGE_BLOCK_BYTES + 2, UINT32_MAX));
    return NOTED;
}

enum noted shadow_put(const void *block, struct block_note note)
{
    if (note.size >= LARGE_BLOCK_BYTES)
        return put_large(block, note);
    small_cell *cell = small_cell_of(block, true);
    if (!cell || *cell)
        return cell ? ALREADY_NOTED : NO_ROOM;
    *cell = (small_cell)(note.tag << LARGE_GRAIN_BITS | note.size);
    return NOTED;
}

static __attribute__((noinline)) struct block_note take_large(const void *block)
{
    struct large_cell *cell = large_cell_of(block, false);
    union large_head head = head_of(cell);
    if (!head.tag || head.is_leaving || head.offset != offset_of(block))
        return (struct block_note){0};
    head.is_leaving = true;
    atomic_store_explicit(&cell->head, head.bits, memory_order_relaxed);
    return (struct block_note){.size = head.size, .tag = head.tag};
}

struct block_note shadow_take(const void *block)
{
    small_cell *cell = small_cell_of(block, false), value = cell ? *cell : 0;
    if (!value)
        return take_large(block);
    *cell = 0;
    return (struct block_note){.size = value % LARGE_BLOCK_BYTES, .tag = value / LARGE_BLOCK_BYTES};
}

size_t shadow_small_size(const void *block)
{
    const small_cell *cell = small_cell_of(block, false);
    return cell ? *cell % LARGE_BLOCK_BYTES : 0;
}

/* By now another thread may have been given the address. */
void shadow_forget_large(const void *block)
{
    struct large_cell *cell = large_cell_of(block, false);
    union large_head head = head_of(cell);
    if (head.is_leaving)
        atomic_compare_exchange_strong(&cell->head, &head.bits, 0);
}

static void add_up_small(const void *leaf, uint64_t *bytes, uint64_t *blocks)
{
    for (const small_cell *cell = leaf, *end = cell + (1 << SMALL_LEAF_BITS); cell < end; cell++) {
        *bytes += *cell % LARGE_BLOCK_BYTES;
        *blocks += *cell != 0;
    }
}

static void add_up_large(const void *leaf, uint64_t *bytes, uint64_t *blocks)
{
    for (const struct large_cell *cell = leaf, *end = cell + (1 << LARGE_LEAF_BITS); cell < end;
         cell++) {
        union large_head head = head_of(cell);
        *bytes += head.is_leaving ? 0 : head.size;
        *blocks += head.tag && !head.is_leaving;
    }
}

static void add_up(const struct shadow_table *table,
                   void (*add_leaf)(const void *leaf, uint64_t *bytes, uint64_t *blocks),
                   uint64_t *bytes, uint64_t *blocks)
{
    for (size_t top = 0; top < LENGTH(table->middles); top++) {
        slot *middle = table->middles[top];
        for (size_t i = 0; middle && i < 1 << SHADOW_MIDDLE_BITS; i++)
            if (middle[i])
                add_leaf(middle[i], bytes, blocks);
    }
}

void shadow_add_up(uint64_t *bytes, uint64_t *blocks)
{
    add_up(&shadow_tables.small, add_up_small, bytes, blocks);
    add_up(&shadow_tables.large, add_up_large, bytes, blocks);
}

uint32_t *shadow_word(const void *block, size_t size, enum shadow_word which)
{
    if (size < LARGE_BLOCK_BYTES) {
        struct shadow_place place = small_place((uintptr_t)block);
        place.cell >>= which == SHADOW_ORIGIN ? shadow_tables.origin_shift : 0;
        return cell_at(&shadow_tables.small_words[which], place, sizeof(uint32_t), SMALL_LEAF_BITS,
                       true);
    }
    struct large_cell *cell = large_cell_of(block, true);
    return cell ? &cell->words[which] : NULL;
}
