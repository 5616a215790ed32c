/*
 * node: V8's sampling heap profiler. It may be asked only on its own thread, between two
 * operations, so each collection and each growth of the heap requests an interrupt to copy it.
 */
#include "allocators/runtimes/adapter.h"
#include "allocators/runtimes/hooks.h"

#include <pthread.h>
#include <stdlib.h>
#include <time.h>

enum {
    OLDEST_V8 = 10, /* node 18 */
    NEWEST_V8 = 13, /* node 24 */
    DEPTH = 64,
    GC_YOUNG = 1 | 2,
    GC_FULL = 4,
    /* A copy waits this many times as long as the last took, unless the heap has changed much. */
    REST_FACTOR = 16,
    GROWTH_SHARE = 32
};

/* V8's C++ types, as v8-profiler.h has them. A Local is one pointer. */
#define VECTOR(type)                                \
    struct {                                        \
        __typeof__(type) const *first, *end, *room; \
    }

struct v8_node {
    void *name, *script_name;
    int script_id, start_position, line_number, column_number;
    uint32_t node_id;
    VECTOR(const struct v8_node *) children;
    VECTOR(char) allocations;
};

struct v8_sample {
    uint32_t node_id;
    size_t size;
    unsigned count;
    uint64_t sample_id; /* they ascend in time */
};

typedef VECTOR(struct v8_sample) v8_samples;

struct v8_profile {
    const struct {
        const struct v8_node *(*root)(struct v8_profile *profile);
        const v8_samples *(*samples)(struct v8_profile *profile);
        void (*destroy)(struct v8_profile *profile);
        void (*destroy_and_free)(struct v8_profile *profile);
    } * methods;
};

struct v8_scope {
    void *words[8];
};

typedef void v8_interrupt(void *isolate, void *data);
typedef void v8_epilogue(void *isolate, int type, int flags, void *data);

IF_PRESENT const char *v8_version(void) __asm__("_ZN2v82V810GetVersionEv");
IF_PRESENT void *v8_current_isolate(void) __asm__("_ZN2v87Isolate13TryGetCurrentEv");
IF_PRESENT void
v8_request_interrupt(void *isolate, v8_interrupt *call,
                     void *data) __asm__("_ZN2v87Isolate16RequestInterruptEPFvPS0_PvES2_");
IF_PRESENT void v8_add_epilogue(void *isolate, v8_epilogue *call, void *data, int types) __asm__(
    "_ZN2v87Isolate21AddGCEpilogueCallbackEPFvPS0_NS_6GCTypeENS_15GCCallbackFlagsEPvES4_S2_");
IF_PRESENT void *v8_profiler(void *isolate) __asm__("_ZN2v87Isolate15GetHeapProfilerEv");
IF_PRESENT bool v8_start_sampling(void *profiler, uint64_t bytes, int depth, int flags) __asm__(
    "_ZN2v812HeapProfiler25StartSamplingHeapProfilerEmiNS0_13SamplingFlagsE");
IF_PRESENT struct v8_profile *
v8_take_profile(void *profiler) __asm__("_ZN2v812HeapProfiler20GetAllocationProfileEv");
IF_PRESENT void v8_open_scope(struct v8_scope *scope,
                              void *isolate) __asm__("_ZN2v811HandleScopeC1EPNS_7IsolateE");
IF_PRESENT void v8_close_scope(struct v8_scope *scope) __asm__("_ZN2v811HandleScopeD1Ev");
IF_PRESENT int v8_write_utf8(void *string, void *isolate, char *to, int size, int *characters,
                             int options) __asm__("_ZNK2v86String9WriteUtf8EPNS_7IsolateEPciPii");

/* Of the first isolate that runs on a thread. */
static PER_THREAD struct {
    void *isolate;
    struct sampled *heap;
    uint64_t judged_id, newest_id; /* of the samples that have met a collection, and of all */
    int collections;               /* their types, since the last interrupt */
    double sampled_bytes, mapped_bytes, rested_at;
} own;

static pthread_key_t heap_key; /* a worker's heap ends with its thread */
static bool is_known;

struct node_stack {
    uint32_t node_id, stack;
};

struct copying {
    struct node_stack *nodes;
    size_t count;
    uint64_t frames[DEPTH]; /* filled from the end */
    struct place place;
};

static void read_text(void *string, char *to, size_t size)
{
    to[v8_write_utf8(string, own.isolate, to, (int)size - 1, NULL, 0)] = '\0';
}

/* Built-in functions have no script, and allocate on behalf of their callers. */
// NOLINTNEXTLINE(misc-no-recursion): no deeper than V8 was told to go
static void note_stacks(struct copying *copying, const struct v8_node *node, uint32_t depth)
{
    struct place *place = &copying->place;
    if (depth < DEPTH &&
        (node->script_id > 0 || (!depth && node->children.first == node->children.end))) {
        read_text(node->name, place->function, sizeof place->function);
        read_text(node->script_name, place->file, sizeof place->file);
        place->line = (uint32_t)node->line_number;
        if (!*place->function)
            strcpy(place->function, "(anonymous)");
        copying->frames[DEPTH - ++depth] = adapter_name(place);
    }
    if (node->allocations.first != node->allocations.end)
        copying->nodes[copying->count++] = (struct node_stack){
            node->node_id, adapter_sampled_stack(copying->frames + DEPTH - depth, depth)};
    for (const struct v8_node *const *child = node->children.first; child < node->children.end;
         child++)
        note_stacks(copying, *child, depth);
}

// NOLINTNEXTLINE(misc-no-recursion): as above
static size_t count_nodes(const struct v8_node *node)
{
    size_t count = 1;
    for (const struct v8_node *const *child = node->children.first; child < node->children.end;
         child++)
        count += count_nodes(*child);
    return count;
}

static int by_node_id(const void *left, const void *right)
{
    return ORDER(((const struct node_stack *)left)->node_id,
                 ((const struct node_stack *)right)->node_id);
}

/* Until it is shown, a row's dead_bytes is negative: those of the last copy that still live. */
static void add_samples(const struct copying *copying, const v8_samples *samples,
                        struct sampled *rows)
{
    uint64_t known_id = own.newest_id;
    own.sampled_bytes = 0;
    for (const struct v8_sample *sample = samples->first; sample < samples->end; sample++) {
        const struct node_stack *node =
            bsearch(&sample->node_id, copying->nodes, copying->count, sizeof *node, by_node_id);
        struct sampled *row = &rows[node ? node->stack : STACK_TOO_MANY];
        struct sampled_amount weight = adapter_weigh(sample->size);
        sampled_add(own.collections || sample->sample_id <= own.judged_id ? &row->settled
                                                                          : &row->fresh,
                    weight);
        row->dead_bytes -= sample->sample_id <= known_id ? weight.bytes : 0;
        own.newest_id = MAX(own.newest_id, sample->sample_id);
        own.sampled_bytes += weight.bytes;
    }
    if (own.collections)
        own.judged_id = own.newest_id;
}

/* A row at a time, since mapbench may look at any point. */
static void show(const struct sampled *rows, uint32_t count)
{
    for (uint32_t id = 0; id < count; id++) {
        struct sampled row = rows[id], *shown = &own.heap[id];
        double before = shown->settled.bytes + shown->fresh.bytes;
        row.dead_bytes += shown->dead_bytes + before;
        if (before > 0 || row.settled.bytes > 0 || row.fresh.bytes > 0)
            *shown = row;
    }
}

static void copy_profile(struct v8_profile *profile)
{
    const struct v8_node *root = profile->methods->root(profile);
    const struct real_allocator *real = real_allocator();
    struct copying copying = {real->malloc(count_nodes(root) * sizeof *copying.nodes),
                              .place.runtime = RUNTIME_NODE};
    if (!copying.nodes)
        return;
    note_stacks(&copying, root, 0);
    qsort(copying.nodes, copying.count, sizeof *copying.nodes, by_node_id);
    uint32_t count = MAX(tables.runtime.sampled_stacks, STACK_OF_FRAMES);
    struct sampled *rows = real->calloc(count, sizeof *rows);
    if (rows) {
        add_samples(&copying, profile->methods->samples(profile), rows);
        show(rows, count);
    }
    real->free(rows);
    real->free(copying.nodes);
}

static double thread_seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static void refresh(void)
{
    double start = thread_seconds();
    if (start < own.rested_at && !(own.collections & GC_FULL) &&
        own.mapped_bytes < own.sampled_bytes / GROWTH_SHARE)
        return;
    struct v8_scope scope;
    v8_open_scope(&scope, own.isolate);
    struct v8_profile *profile = v8_take_profile(v8_profiler(own.isolate));
    if (profile) {
        copy_profile(profile);
        profile->methods->destroy_and_free(profile);
    } else {
        adapter_fail(RUNTIME_NODE, "the program stopped V8's sampling heap profiler");
        adapter_close_heap(own.heap);
        pthread_setspecific(heap_key, own.heap = NULL);
    }
    v8_close_scope(&scope);
    own.mapped_bytes = 0;
    own.rested_at = start + REST_FACTOR * (thread_seconds() - start);
}

static void on_interrupt(void *isolate, void *data);

static void on_collected(void *isolate, int type, int flags, void *data)
{
    (void)flags, (void)data;
    own.collections |= type;
    v8_request_interrupt(isolate, on_interrupt, NULL);
}

static void start_sampling(void *isolate)
{
    own.isolate = isolate;
    if (!v8_start_sampling(v8_profiler(isolate), SAMPLE_BYTES, DEPTH, 0)) {
        adapter_fail(RUNTIME_NODE, "the program uses V8's sampling heap profiler itself");
        return;
    }
    pthread_setspecific(heap_key, own.heap = adapter_open_heap(RUNTIME_NODE));
    v8_add_epilogue(isolate, on_collected, NULL, GC_YOUNG | GC_FULL);
    tables.runtime.runtime = RUNTIME_NODE;
}

static void on_interrupt(void *isolate, void *data)
{
    (void)data;
    if (!own.isolate)
        start_sampling(isolate);
    if (own.isolate == isolate && own.heap)
        refresh();
    own.collections = 0;
}

static void close_heap(void *heap)
{
    adapter_close_heap(heap);
}

static void check_version(void)
{
    long major = strtol(v8_version(), NULL, 10);
    if (major < OLDEST_V8 || major > NEWEST_V8 || !v8_current_isolate || !v8_request_interrupt ||
        !v8_add_epilogue || !v8_profiler || !v8_start_sampling || !v8_take_profile ||
        !v8_open_scope || !v8_close_scope || !v8_write_utf8)
        adapter_fail(RUNTIME_NODE, "it has V8 %s; those of node 18 to 24 are known", v8_version());
    else
        is_known = adapter_begin(RUNTIME_NODE) && pthread_key_create(&heap_key, close_heap) == 0;
}

void node_note_mapping(size_t size)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    if (!v8_version)
        return;
    pthread_once(&once, check_version);
    void *isolate = is_known ? v8_current_isolate() : NULL;
    own.mapped_bytes += (double)size;
    if (isolate)
        v8_request_interrupt(isolate, on_interrupt, NULL);
}
