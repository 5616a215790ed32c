#include "heap/live_heap.h"

#include "base/file.h"
#include "base/sort.h"
#include "profile/raw_profile.h"

#include <fcntl.h>
#include <unistd.h>

#define SMALL_LEAF_BYTES ((uint64_t)1 << (SMALL_LEAF_BITS + SMALL_GRAIN_BITS))
#define SMALL_REACH ((uint64_t)LARGE_BLOCK_BYTES + SMALL_SLACK_MAX)
#define VISITED_AT_ONCE MIB

struct small_leaf {
    uint64_t first; /* the address of its first cell's block */
    uint64_t cells, origins;
};

static bool is_there(struct live_heap *heap, uint64_t page)
{
    return pagemap_entry(&heap->pagemap, page) & (PAGE_IS_RESIDENT | PAGE_IS_SWAPPED);
}

void live_heap_read(struct live_heap *heap, uint64_t address, void *to, size_t size)
{
    const uint64_t page = (uint64_t)getpagesize();
    for (uint64_t done = 0, length; done < size; done += length) {
        uint64_t at = address + done;
        bool is_present = is_there(heap, at / page);
        length = page - at % page;
        while (done + length < size && is_there(heap, (at + length) / page) == is_present)
            length += page;
        length = MIN(length, size - done);
        ssize_t got = is_present ? file_read_at(heap->memory, (char *)to + done, length, at) : 0;
        memset((char *)to + done + MAX(got, 0), 0, length - (size_t)MAX(got, 0));
    }
}

static uint64_t read_word(struct live_heap *heap, uint64_t address)
{
    uint64_t word = 0;
    file_read_at(heap->memory, &word, sizeof word, address);
    return word;
}

static void *scratch(struct live_heap *heap, size_t size)
{
    heap->buffer.count = 0;
    return array_extend(HEAP_ANALYSIS, &heap->buffer, size);
}

static uint64_t table_address(const struct live_heap *heap, size_t offset)
{
    return (uintptr_t)heap->tables.shadow + offset;
}

typedef void leaf_visitor(struct live_heap *heap, struct shadow_place place, uint64_t leaf);

static void visit_leaves(struct live_heap *heap, uint64_t table, leaf_visitor *visit)
{
    struct levels_read {
        uint64_t middles[1 << SHADOW_TOP_BITS], leaves[1 << SHADOW_MIDDLE_BITS];
    } *read = heap_alloc(HEAP_ANALYSIS, sizeof *read);
    live_heap_read(heap, table, read->middles, sizeof read->middles);
    for (uint32_t top = 0; top < LENGTH(read->middles); top++) {
        if (!read->middles[top])
            continue;
        live_heap_read(heap, read->middles[top], read->leaves, sizeof read->leaves);
        for (uint32_t middle = 0; middle < LENGTH(read->leaves); middle++)
            if (read->leaves[middle])
                visit(heap, (struct shadow_place){top, middle}, read->leaves[middle]);
    }
    heap_free(HEAP_ANALYSIS, read, sizeof *read);
}

static uint64_t leaf_number(struct shadow_place place)
{
    return (uint64_t)place.top << SHADOW_MIDDLE_BITS | place.middle;
}

static void add_small_leaf(struct live_heap *heap, struct shadow_place place, uint64_t leaf)
{
    uint64_t table =
        table_address(heap, offsetof(struct shadow_tables, small_words[SHADOW_ORIGIN]));
    uint64_t middle = read_word(heap, table + place.top * sizeof(uint64_t));
    uint64_t first = leaf_number(place) * SMALL_LEAF_BYTES;
    *array_push(HEAP_ANALYSIS, &heap->small_leaves) = (struct small_leaf){
        first % ((uint64_t)1 << ADDRESS_BITS) + (first >> ADDRESS_BITS) * BLOCK_ALIGNMENT, leaf,
        middle ? read_word(heap, middle + place.middle * sizeof(uint64_t)) : 0};
}

static struct live_block block_of(const struct live_heap *heap, uint64_t address, uint64_t size,
                                  uint64_t slack, uint32_t tag, union origin origin)
{
    return (struct live_block){
        address,         size, size + slack, origin.stack, tag != heap->tables.generation,
        origin.is_object};
}

static void add_once_large(struct live_heap *heap, struct range range)
{
    struct range *last =
        heap->once_large.count ? &heap->once_large.items[heap->once_large.count - 1] : NULL;
    if (last && last->end >= range.start)
        last->end = MAX(last->end, range.end);
    else
        *array_push(HEAP_ANALYSIS, &heap->once_large) = range;
}

static void add_large_blocks(struct live_heap *heap, struct shadow_place place, uint64_t leaf)
{
    const size_t count = 1 << LARGE_LEAF_BITS;
    struct large_cell *cells = scratch(heap, count * sizeof *cells);
    live_heap_read(heap, leaf, cells, count * sizeof *cells);
    for (size_t i = 0; i < count; i++) {
        union large_head head = {cells[i].head};
        uint64_t grain = (leaf_number(place) * count + i) * LARGE_BLOCK_BYTES;
        if (cells[i].reach)
            add_once_large(
                heap, (struct range){grain, grain + (uint64_t)cells[i].reach * LARGE_BLOCK_BYTES});
        if (head.tag)
            *array_push(HEAP_ANALYSIS, &heap->large.list) =
                block_of(heap, grain + (uint64_t)head.offset * BLOCK_ALIGNMENT, head.size,
                         cells[i].words[SHADOW_SLACK], head.tag,
                         (union origin){cells[i].words[SHADOW_ORIGIN]});
    }
}

static void read_mappings(struct live_heap *heap)
{
    size_t count = MIN(heap->tables.mapping_count, MAPPINGS_MAX);
    if (!count)
        return;
    struct own_mapping *mappings = array_extend(HEAP_ANALYSIS, &heap->mappings, count);
    live_heap_read(heap, (uintptr_t)heap->tables.mappings, mappings, count * sizeof *mappings);
    sort_by_key(mappings, count, sizeof *mappings, NULL);
}

bool live_heap_open(struct live_heap *heap, pid_t tid, struct probed_process probed)
{
    *heap = (struct live_heap){open(path_of("/proc/%d/mem", (int)tid).text, O_RDONLY | O_CLOEXEC)};
    if (!pagemap_open(&heap->pagemap, tid) || !probed.tables ||
        file_read_at(heap->memory, &heap->tables, sizeof heap->tables, probed.tables) !=
            sizeof heap->tables ||
        !heap->tables.stack_pages)
        return false;
    if (!probed.has_joined)
        heap->tables.generation = 0;
    read_mappings(heap);
    if (!probed.is_counted)
        return true;
    heap->origin_shift =
        read_word(heap, table_address(heap, offsetof(struct shadow_tables, origin_shift))) != 0;
    visit_leaves(heap, table_address(heap, offsetof(struct shadow_tables, small)), add_small_leaf);
    visit_leaves(heap, table_address(heap, offsetof(struct shadow_tables, large)),
                 add_large_blocks);
    sort_by_key(heap->small_leaves.items, heap->small_leaves.count, sizeof(struct small_leaf),
                NULL);
    return true;
}

void live_heap_close(struct live_heap *heap)
{
    file_close(heap->memory);
    pagemap_close(&heap->pagemap);
    array_free(HEAP_ANALYSIS, &heap->small_leaves);
    array_free(HEAP_ANALYSIS, &heap->large.list);
    array_free(HEAP_ANALYSIS, &heap->once_large);
    array_free(HEAP_ANALYSIS, &heap->mappings);
    array_free(HEAP_ANALYSIS, &heap->buffer);
}

static uint64_t cells_below(const struct small_leaf *leaf, uint64_t address)
{
    uint64_t distance = MIN(address - MIN(address, leaf->first), SMALL_LEAF_BYTES);
    return round_up(distance, 1 << SMALL_GRAIN_BITS) >> SMALL_GRAIN_BITS;
}

/* Adds the leaf's blocks that start in the range and end after `after`. */
static void add_small_blocks(struct live_heap *heap, const struct small_leaf *leaf,
                             struct range range, uint64_t after, struct live_blocks *blocks)
{
    uint64_t first = cells_below(leaf, range.start), count = cells_below(leaf, range.end) - first;
    if (!count || !leaf->origins)
        return;
    union origin *origins = scratch(heap, count * (sizeof *origins + sizeof(small_cell)));
    small_cell *cells = (small_cell *)(origins + count);
    live_heap_read(heap, leaf->cells + first * sizeof *cells, cells, count * sizeof *cells);
    const unsigned shift = heap->origin_shift;
    live_heap_read(heap, leaf->origins + (first >> shift) * sizeof *origins, origins,
                   (((first + count - 1) >> shift) - (first >> shift) + 1) * sizeof *origins);
    for (uint64_t i = 0; i < count; i++) {
        if (!cells[i])
            continue;
        union origin origin = origins[((first + i) >> shift) - (first >> shift)];
        struct live_block block = block_of(heap, leaf->first + ((first + i) << SMALL_GRAIN_BITS),
                                           cells[i] % LARGE_BLOCK_BYTES, origin.small_slack,
                                           cells[i] / LARGE_BLOCK_BYTES, origin);
        if (block.address + block.usable_size > after)
            *array_push(HEAP_ANALYSIS, &blocks->list) = block;
    }
}

#define KEYS_OF(array) (&(struct keys){(array)->items, (array)->count, sizeof *(array)->items})

static bool is_sorted(const struct live_blocks *blocks)
{
    for (size_t i = 1; i < blocks->list.count; i++)
        if (blocks->list.items[i - 1].address > blocks->list.items[i].address)
            return false;
    return true;
}

void live_heap_find(struct live_heap *heap, struct range range, struct live_blocks *blocks)
{
    struct range starts = {range.start - MIN(range.start, SMALL_REACH), range.end};
    blocks->list.count = 0;
    size_t large = keys_below(KEYS_OF(&heap->large.list), range.start);
    for (large -= large > 0; large < heap->large.list.count; large++) {
        const struct live_block *block = &heap->large.list.items[large];
        if (block->address >= range.end)
            break;
        if (block->address + block->usable_size > range.start)
            *array_push(HEAP_ANALYSIS, &blocks->list) = *block;
    }
    for (size_t i = keys_below(KEYS_OF(&heap->small_leaves),
                               starts.start - starts.start % SMALL_LEAF_BYTES);
         i < heap->small_leaves.count && heap->small_leaves.items[i].first < range.end; i++)
        add_small_blocks(heap, &heap->small_leaves.items[i], starts, range.start, blocks);
    if (!is_sorted(blocks))
        sort_by_key(blocks->list.items, blocks->list.count, sizeof(struct live_block), NULL);
}

void live_heap_visit(struct live_heap *heap,
                     void (*visit)(const struct live_block *block, void *context), void *context)
{
    struct live_blocks some = {0};
    array_for_each(const struct live_block, block, &heap->large.list)
        visit(block, context);
    array_for_each(const struct small_leaf, leaf, &heap->small_leaves) {
        for (uint64_t at = leaf->first; at < leaf->first + SMALL_LEAF_BYTES;
             at += VISITED_AT_ONCE) {
            some.list.count = 0;
            add_small_blocks(heap, leaf, (struct range){at, at + VISITED_AT_ONCE}, 0, &some);
            array_for_each(const struct live_block, block, &some.list)
                visit(block, context);
        }
    }
    array_free(HEAP_ANALYSIS, &some.list);
}

/* A page of cells is there from the first block that starts among its addresses. */
static bool has_had_small_block(struct live_heap *heap, uint64_t address)
{
    uint64_t first = address - address % SMALL_LEAF_BYTES;
    uint64_t offset = ((address - first) >> SMALL_GRAIN_BITS) * sizeof(small_cell);
    for (size_t i = keys_below(KEYS_OF(&heap->small_leaves), first);
         i < heap->small_leaves.count &&
         heap->small_leaves.items[i].first < first + SMALL_LEAF_BYTES;
         i++)
        if (is_there(heap, (heap->small_leaves.items[i].cells + offset) / (uint64_t)getpagesize()))
            return true;
    return false;
}

bool live_heap_has_used(struct live_heap *heap, struct range page)
{
    size_t count = keys_below(KEYS_OF(&heap->once_large), page.end);
    return (count && heap->once_large.items[count - 1].end > page.start) ||
           has_had_small_block(heap, page.start) ||
           has_had_small_block(heap, page.start - LARGE_BLOCK_BYTES);
}

const struct own_mapping *live_heap_mapping_at(const struct live_heap *heap, uint64_t address)
{
    size_t count = keys_below(KEYS_OF(&heap->mappings), address + 1);
    const struct own_mapping *last = count ? &heap->mappings.items[count - 1] : NULL;
    return last && range_has(last->range, address) ? last : NULL;
}

void live_heap_stack(struct live_heap *heap, uint32_t id, struct live_stack *stack)
{
    struct stack theirs = {0};
    uint64_t page =
        read_word(heap, (uintptr_t)heap->tables.stack_pages + id / PAGE_STACKS * sizeof(uint64_t));
    file_read_at(heap->memory, &theirs, sizeof theirs, page + id % PAGE_STACKS * sizeof theirs);
    ssize_t size =
        file_read_at(heap->memory, stack->frames,
                     MIN(theirs.depth, JOURNAL_DEPTH) * sizeof(uint64_t), (uintptr_t)theirs.frames);
    stack->hash = id < STACK_OF_FRAMES ? id : theirs.hash;
    stack->root = raw_stack_root(MIN(id, STACK_OF_FRAMES), theirs.depth);
    stack->depth = (size_t)MAX(size, 0) / sizeof(uint64_t);
}
