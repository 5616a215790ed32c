#include "runtimes/go_spans.h"

#include "runtimes/cached_memory.h"

enum {
    RECORDS_MAX = 1 << 25, /* more is a list that was torn */
    GOROUTINE_DEAD = 6
};

/* Go's slice of pointers. Its items have a cache apart from what they point to. */
struct pointers {
    struct cached_memory memory;
    uint64_t first, count;
};

struct statement_stacks {
    uint64_t address;
    uint64_t bytes, count;
};

static uint64_t word_at(struct cached_memory *memory, uint64_t address)
{
    return cached_memory_number(memory, address, sizeof(uint64_t));
}

static void open_pointers(struct pointers *pointers, struct go_process go, uint64_t link_address)
{
    *pointers = (struct pointers){{go.memory}};
    pointers->first = word_at(&pointers->memory, go.bias + link_address);
    uint64_t count = word_at(&pointers->memory, go.bias + link_address + sizeof(uint64_t));
    pointers->count = MIN(count, RECORDS_MAX);
}

static uint64_t pointer_at(struct pointers *pointers, uint64_t index)
{
    return word_at(&pointers->memory, pointers->first + index * sizeof(uint64_t));
}

/* A span lists special records of many kinds. Only a sample's points to a bucket. */
void go_measure_samples(struct go_process go, const struct resident_process *resident,
                        struct table *buckets)
{
    const uint64_t *fields = go.program->fields;
    struct cached_memory spans = {go.memory}, specials = {go.memory};
    struct pointers all;
    open_pointers(&all, go, go.program->variables[GO_HEAP] + fields[GO_HEAP_SPANS]);
    for (uint64_t i = 0, seen = 0; i < all.count; i++) {
        uint64_t span = pointer_at(&all, i);
        for (uint64_t special = word_at(&spans, span + fields[GO_SPAN_SPECIALS]);
             special && seen++ < RECORDS_MAX;
             special = word_at(&specials, special + fields[GO_SPECIAL_NEXT])) {
            uint64_t address = word_at(&specials, special + fields[GO_SPECIAL_BUCKET]);
            struct bucket_presence *bucket = table_find(buckets, &address);
            if (!bucket)
                continue;
            uint64_t start = word_at(&spans, span + fields[GO_SPAN_START]) +
                             cached_memory_number(&specials, special + fields[GO_SPECIAL_OFFSET],
                                                  sizeof(uint16_t));
            bucket->sampled_bytes += bucket->size;
            bucket->resident_bytes +=
                object_resident_bytes(resident, (struct range){start, start + bucket->size});
        }
    }
}

static void count_stacks(struct go_process go, const struct resident_process *resident,
                         struct range arena, struct table *statements)
{
    const uint64_t *fields = go.program->fields;
    struct cached_memory memory = {go.memory};
    struct pointers all;
    open_pointers(&all, go, go.program->variables[GO_GOROUTINES]);
    for (uint64_t i = 0; i < all.count; i++) {
        uint64_t goroutine = pointer_at(&all, i);
        struct range stack;
        cached_memory_read(&memory, goroutine + fields[GO_GOROUTINE_STACK], &stack, sizeof stack);
        if (!range_has(arena, stack.start) ||
            cached_memory_number(&memory, goroutine + fields[GO_GOROUTINE_STATUS],
                                 sizeof(uint32_t)) == GOROUTINE_DEAD)
            continue;
        uint64_t address = word_at(&memory, goroutine + fields[GO_GOROUTINE_STATEMENT]) - go.bias;
        struct statement_stacks *stacks = table_put(statements, &address);
        stacks->bytes += object_resident_bytes(resident, stack);
        stacks->count++;
    }
}

void go_add_stacks(struct adaptation *adaptation, struct go_process go,
                   struct runtime_process process, struct object_heap *heap)
{
    struct table statements = TABLE_OF(HEAP_ANALYSIS, struct statement_stacks, bytes);
    count_stacks(go, process.resident, heap->arenas.items[0], &statements);
    for (size_t i = 0; i < statements.count; i++) {
        const struct statement_stacks *stacks = table_at(&statements, i);
        uint64_t frame = go_program_stacks_frame(go.program, adaptation, stacks->address);
        *array_push(HEAP_ANALYSIS, &heap->measured) =
            (struct stack_objects){owners_add(process.owners, NULL, &frame, 1),
                                   (double)stacks->bytes, (double)stacks->count};
    }
    table_free(&statements);
}
