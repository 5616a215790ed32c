/* CPython. Its objects are in the probe's shadow, like blocks; only faults are named from here. */
#include "allocators/runtimes/python_frames.h"
#include "runtimes/cached_memory.h"
#include "runtimes/runtime.h"

enum {
    SITES_KEPT = 1 << 16
};

struct known_site {
    uint64_t space, code_deaths, instruction;
    struct python_site site;
    bool is_known;
};

struct stack_reading {
    struct adaptation *adaptation;
    const struct runtime_task *task;
    struct python_memory memory;
    struct cached_memory cache;
};

static void describe(struct adaptation *adaptation, struct runtime_process process,
                     struct object_heap *heap)
{
    (void)adaptation;
    array_for_each(const struct own_mapping, mapping, &process.live->mappings) {
        if (mapping->is_arena)
            *array_push(HEAP_ANALYSIS, &heap->arenas) = mapping->range;
    }
    if (heap->arenas.count && process.live->small_leaves.count &&
        !process.live->tables.runtime.misses_objects)
        heap->rest = "(free in Python's arenas)";
}

static void read_there(void *reading, uint64_t address, void *to, size_t size)
{
    cached_memory_read(&((struct stack_reading *)reading)->cache, address, to, size);
}

static uint64_t name_place(void *reading, const struct place *place)
{
    return adaptation_name(((struct stack_reading *)reading)->adaptation, place);
}

static struct python_site site_of(void *context, struct python_call call)
{
    struct stack_reading *reading = context;
    const struct runtime_task *task = reading->task;
    struct known_site *known =
        table_put(reading->adaptation->state,
                  &(struct known_site){task->member->space, task->tables.python.code_deaths,
                                       call.instruction});
    if (!known->is_known)
        known->site = python_site_of(reading->memory, call, &(struct place){0}, name_place);
    known->is_known = true;
    return known->site;
}

static void tell_callers(struct adaptation *adaptation, const struct runtime_task *task,
                         struct outer_frames *frames)
{
    struct stack_reading reading = {
        adaptation,
        task,
        {python_layout_of(task->tables.python.version), read_there, &reading},
        {task->memory}};
    uint64_t state = python_word(reading.memory,
                                 task->thread_pointer + (uint64_t)task->tables.python.state_offset);
    if (!state || !reading.memory.layout)
        return;
    if (!adaptation->state)
        *(struct table *)(adaptation->state = heap_new(HEAP_SYMBOLS, struct table)) =
            TABLE_OF(HEAP_SYMBOLS, struct known_site, site);
    if (((struct table *)adaptation->state)->count > SITES_KEPT)
        table_clear(adaptation->state);
    struct python_stack stack;
    python_stack_read(reading.memory, state, &stack);
    frames->depth = python_stack_frames(&stack, frames->frames, site_of, &reading);
    frames->boundary = stack.boundary;
}

static void free_state(void *sites)
{
    table_free(sites);
    heap_free(HEAP_SYMBOLS, sites, sizeof(struct table));
}

const struct runtime python_runtime = {"Python", RUNTIME_PYTHON, .describe = describe,
                                       .tell_callers = tell_callers, .free_state = free_state};
