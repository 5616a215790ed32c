/*
 * CPython: every block and every small object gets the Python stack of its thread. Small objects
 * never reach malloc, so they are seen through PyMem_SetAllocator, as tracemalloc sees them.
 */
#include "allocators/runtimes/adapter.h"
#include "allocators/runtimes/hooks.h"
#include "allocators/runtimes/objects.h"
#include "allocators/runtimes/python_frames.h"

enum {
    SMALL_OBJECT_BYTES = 512, /* pymalloc passes larger ones on to malloc */
    OBJECT_ALIGNMENT = 16,
    DEBUG_HEAD_BYTES = 16, /* which the debug allocators add to each object */
    DEBUG_TAIL_BYTES = 8,
    CACHE_BITS = 15,
    /* Recursion makes new stacks without end. Past so many they are cut, which keeps each line. */
    WHOLE_RECURSIVE_STACKS = 10000,
    WHOLE_STACKS = 1 << (STACK_ID_BITS - 2),
    CUT_DEPTH = 2
};

enum domain {
    DOMAIN_MEM = 1,
    DOMAIN_OBJECT
};

/* PyMemAllocatorEx. */
struct python_allocator {
    void *context;
    void *(*malloc)(void *context, size_t size);
    void *(*calloc)(void *context, size_t count, size_t size);
    void *(*realloc)(void *context, void *block, size_t size);
    void (*free)(void *context, void *block);
};

// NOLINTBEGIN(*-reserved-identifier,cert-dcl*,readability-identifier-naming)
IF_PRESENT extern const unsigned long Py_Version;
IF_PRESENT extern char PyCode_Type;
IF_PRESENT const char *Py_GetVersion(void);
IF_PRESENT void *PyGILState_GetThisThreadState(void);
IF_PRESENT int Py_IsFinalizing(void);
IF_PRESENT int _Py_IsFinalizing(void);
IF_PRESENT void _Py_MergeZeroLocalRefcount(void *object); /* only without the GIL */
IF_PRESENT const char *_PyMem_GetCurrentAllocatorName(void);
IF_PRESENT void PyMem_GetAllocator(enum domain domain, struct python_allocator *allocator);
IF_PRESENT void PyMem_SetAllocator(enum domain domain, struct python_allocator *allocator);
// NOLINTEND(*-reserved-identifier,cert-dcl*,readability-identifier-naming)

bool python_is_present;
PER_THREAD bool python_is_allocating;

static const struct python_layout *layout;
static int (*is_finalizing)(void);
static struct python_allocator originals[DOMAIN_OBJECT + 1];
static bool is_hooked, notes_objects;
static size_t head_bytes, tail_bytes;
static uint32_t idle_stack;
static PER_THREAD void *thread_state;

/* Each entry goes where its hash says, and replaces what was there. The lock guards them. */
static struct caches {
    /* Another code object may be given the address of one that dies. */
    struct known_code {
        uint32_t deaths;
        bool is_in_stacks;
    } codes[1 << CACHE_BITS];
    struct known_site {
        uint64_t deaths, instruction;
        struct python_site site;
    } sites[1 << CACHE_BITS];
    uint64_t stacks[1 << CACHE_BITS]; /* an id, below the rest of a hash */
    uint64_t epoch;                   /* part of that hash */
    uint32_t recursive_stacks, newest_stack;
    uint64_t more_callers;
    struct python_stack stack;
    struct place place;
    uint64_t frames[PYTHON_DEPTH + 1];
} * caches;

static ALWAYS_INLINE void read_here(void *context, uint64_t address, void *to, size_t size)
{
    (void)context;
    __builtin_memcpy(to, (const void *)address, size); // NOLINT(*-int-to-ptr)
}

static size_t slot_of(uint64_t key)
{
    return hash_mix(0, key) % (1 << CACHE_BITS);
}

/* A block that is less aligned may be too short to have a type. */
static bool is_code(uint64_t object)
{
    return object && object % OBJECT_ALIGNMENT == 0 &&
           python_word((struct python_memory){.read = read_here}, object + sizeof(uint64_t)) ==
               (uintptr_t)&PyCode_Type;
}

static uint64_t name_place(void *context, const struct place *place)
{
    (void)context;
    return adapter_name(place);
}

static struct python_site site_of(void *context, struct python_call call)
{
    if (!is_code(call.code))
        return (struct python_site){0};
    struct known_code *code = &caches->codes[slot_of(call.code)];
    struct known_site *known = &caches->sites[slot_of(call.instruction)];
    code->is_in_stacks = true;
    if (known->deaths != code->deaths || known->instruction != call.instruction)
        *known =
            (struct known_site){code->deaths, call.instruction,
                                python_site_of((struct python_memory){layout, read_here, context},
                                               call, &caches->place, name_place)};
    return known->site;
}

static __attribute__((cold, noinline)) void note_death(const void *code)
{
    probe_lock();
    struct known_code *known = &caches->codes[slot_of((uintptr_t)code)];
    caches->epoch += known->is_in_stacks;
    *known = (struct known_code){known->deaths + 1};
    tables.runtime.python.code_deaths++;
    probe_unlock();
}

static bool is_recursive(const uint64_t *frames, uint32_t depth)
{
    for (uint32_t outer = 1; outer < depth; outer++)
        for (uint32_t inner = 0; inner < outer; inner++)
            if (frames[inner] == frames[outer])
                return true;
    return false;
}

static __attribute__((noinline)) uint32_t learn_stack(void)
{
    uint64_t *frames = caches->frames;
    uint32_t depth = python_stack_frames(&caches->stack, frames, site_of, NULL);
    if (!depth)
        return 0;
    bool recurs = is_recursive(frames, depth);
    if (depth > CUT_DEPTH && (caches->newest_stack > WHOLE_STACKS ||
                              (recurs && caches->recursive_stacks > WHOLE_RECURSIVE_STACKS))) {
        frames[CUT_DEPTH] = caches->more_callers;
        depth = CUT_DEPTH + 1;
    }
    uint32_t id = stacks_of(frames, depth);
    caches->recursive_stacks += recurs && id > caches->newest_stack;
    caches->newest_stack = MAX(caches->newest_stack, id);
    return id;
}

static uint32_t known_stack(void)
{
    const uint64_t id_mask = (1 << STACK_ID_BITS) - 1;
    uint64_t hash = hash_mix(1, caches->epoch);
    for (uint32_t i = 0; i < caches->stack.depth; i++)
        hash = hash_mix(hash + 1, caches->stack.calls[i].instruction);
    uint64_t *known = &caches->stacks[hash % (1 << CACHE_BITS)];
    if ((*known ^ hash) & ~id_mask)
        *known = (hash & ~id_mask) | learn_stack();
    return (uint32_t)(*known & id_mask);
}

/* An object is noted where pymalloc's block starts, and what it did not ask for is overhead. */
static void *after_allocation(char *block, size_t size)
{
    python_is_allocating = false;
    size_t whole = head_bytes + size + tail_bytes;
    if (block && notes_objects && size && whole <= SMALL_OBJECT_BYTES) {
        uint32_t stack = python_caller().stack;
        if (!objects_note(block - head_bytes, size,
                          (uint32_t)(round_up(whole, OBJECT_ALIGNMENT) - size),
                          stack ? stack : idle_stack))
            adapter_fail(RUNTIME_PYTHON, OUT_OF_ROOM);
    }
    return block;
}

static void before_free(const char *block)
{
    if (block)
        objects_forget(block - head_bytes);
}

/* Each hook keeps the original's context, so that a thread may see half of the change. */
#define DEFINE_HOOKS(prefix, domain)                                                           \
    static void *prefix##_malloc(void *context, size_t size)                                   \
    {                                                                                          \
        python_is_allocating = true;                                                           \
        return after_allocation(originals[domain].malloc(context, size), size);                \
    }                                                                                          \
    static void *prefix##_calloc(void *context, size_t count, size_t size)                     \
    {                                                                                          \
        python_is_allocating = true;                                                           \
        return after_allocation(originals[domain].calloc(context, count, size), count * size); \
    }                                                                                          \
    static void *prefix##_realloc(void *context, void *block, size_t size)                     \
    {                                                                                          \
        before_free(block);                                                                    \
        python_is_allocating = true;                                                           \
        return after_allocation(originals[domain].realloc(context, block, size), size);        \
    }                                                                                          \
    static void prefix##_free(void *context, void *block)                                      \
    {                                                                                          \
        if ((domain) == DOMAIN_OBJECT && is_code((uintptr_t)block))                            \
            note_death(block);                                                                 \
        before_free(block);                                                                    \
        originals[domain].free(context, block);                                                \
    }

DEFINE_HOOKS(mem, DOMAIN_MEM)
DEFINE_HOOKS(object, DOMAIN_OBJECT)

static void hook_domain(enum domain domain, struct python_allocator hooks)
{
    PyMem_GetAllocator(domain, &originals[domain]);
    hooks.context = originals[domain].context;
    PyMem_SetAllocator(domain, &hooks);
}

/* Only now, since Python chooses its allocator as it starts, and would drop earlier hooks. */
static __attribute__((cold, noinline)) void hook(void)
{
    is_hooked = true;
    const char *allocator = _PyMem_GetCurrentAllocatorName();
    bool has_arenas = allocator && starts_with(allocator, "pymalloc");
    if (has_arenas && same_text(allocator, "pymalloc_debug")) {
        head_bytes = DEBUG_HEAD_BYTES;
        tail_bytes = DEBUG_TAIL_BYTES;
    }
    notes_objects = has_arenas && !shadow_tables.origin_shift;
    tables.runtime.misses_objects |= !notes_objects;
    if (!has_arenas && !(allocator && starts_with(allocator, "malloc")))
        adapter_fail(RUNTIME_PYTHON, "its small objects come from %s, not pymalloc or malloc",
                     allocator ? allocator : "an allocator of the program's");
    hook_domain(DOMAIN_MEM,
                (struct python_allocator){NULL, mem_malloc, mem_calloc, mem_realloc, mem_free});
    hook_domain(DOMAIN_OBJECT, (struct python_allocator){NULL, object_malloc, object_calloc,
                                                         object_realloc, object_free});
    tables.runtime.runtime = RUNTIME_PYTHON;
}

/*
 * As Python ends, it frees the stacks of threads that still run. Neither free nor munmap gets past
 * the lock, so a stack that is whole once that is taken stays so.
 */
struct runtime_caller python_caller(void)
{
    struct runtime_caller caller = {0};
    if (!(thread_state = PyGILState_GetThisThreadState()))
        return caller;
    if (!is_hooked)
        hook();
    probe_lock();
    if (!is_finalizing()) {
        python_stack_read((struct python_memory){layout, read_here}, (uintptr_t)thread_state,
                          &caches->stack);
        caller.stack = known_stack();
        caller.boundary = caller.stack ? caches->stack.boundary : 0;
    }
    probe_unlock();
    return caller;
}

void python_start(void)
{
    static const struct place idle = {RUNTIME_PYTHON, 0, "(no Python code was running)"};
    if (!Py_GetVersion)
        return;
    layout = &Py_Version ? python_layout_of(Py_Version) : NULL;
    is_finalizing = Py_IsFinalizing ? Py_IsFinalizing : _Py_IsFinalizing;
    if (!layout || !is_finalizing || !_PyMem_GetCurrentAllocatorName ||
        _Py_MergeZeroLocalRefcount) {
        const char *version = Py_GetVersion();
        adapter_fail(RUNTIME_PYTHON, "it is Python %.*s%s; 3.11 to 3.13 with the GIL are known",
                     (int)strcspn(version, " "), version,
                     _Py_MergeZeroLocalRefcount ? " without the GIL" : "");
        return;
    }
    if (!adapter_begin(RUNTIME_PYTHON))
        return;
    if (!(caches = shadow_map(sizeof *caches))) {
        adapter_fail(RUNTIME_PYTHON, "the probe ran out of address space");
        return;
    }
    caches->more_callers = adapter_name(&python_more_callers);
    idle_stack = stacks_of(&(uint64_t){adapter_name(&idle)}, 1);
    tables.runtime.python.version = Py_Version;
    tables.runtime.python.state_offset = (char *)&thread_state - (char *)__builtin_thread_pointer();
    python_is_present = true;
}
