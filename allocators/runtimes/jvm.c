/*
 * The JVM: JVMTI's sampled allocations, each held by a weak reference to learn when it dies. No
 * agent is named in the command line or the environment, which the JVM would announce on stderr.
 * A JNI call may wait for a collection, whose threads allocate, so none is made under the lock.
 */
#include "allocators/runtimes/adapter.h"
#include "allocators/runtimes/jni.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    DEPTH = 64,
    SAMPLES_MAX = 1 << 22, /* of 256 GiB */
    SITE_BITS = 14
};

struct sample {
    void *reference;
    uint64_t size : 43, stack : STACK_ID_BITS;
};

static pthread_mutex_t guard = PTHREAD_MUTEX_INITIALIZER; /* of all that follows */
static struct sampled *heap;
static size_t sample_count, settled_count;
static void *canary; /* new garbage. Not every pause that JVMTI tells of collects that. */
static struct {
    struct sample samples[SAMPLES_MAX];
    struct known_site {
        struct jvmti_frame call; /* the JVM never gives a method's id to another */
        uint64_t frame;
    } sites[1 << SITE_BITS];
    struct place place;
} * state;

static void deallocate(jvm_table *jvmti, void *memory)
{
    JVM_CALL(int, jvmti, JVMTI_DEALLOCATE, (void *), memory);
}

static uint32_t line_of(jvm_table *jvmti, struct jvmti_frame call)
{
    struct jvmti_line *lines = NULL, best = {-1};
    int32_t count = 0;
    JVM_CALL(int, jvmti, JVMTI_GET_LINE_NUMBER_TABLE, (void *, int32_t *, struct jvmti_line **),
             call.method, &count, &lines);
    for (int32_t i = 0; lines && i < count; i++)
        if (lines[i].start_location <= call.location &&
            lines[i].start_location > best.start_location)
            best = lines[i];
    deallocate(jvmti, lines);
    return (uint32_t)best.line_number;
}

/* A class's signature is as "Ljava/util/List;". Its file is given with the package's folders. */
static void describe(jvm_table *jvmti, jvm_table *jni, struct jvmti_frame call, struct place *place)
{
    char *method = NULL, *signature = NULL, *file = NULL;
    void *owner = NULL;
    JVM_CALL(int, jvmti, JVMTI_GET_METHOD_NAME, (void *, char **, char **, char **), call.method,
             &method, NULL, NULL);
    JVM_CALL(int, jvmti, JVMTI_GET_METHOD_DECLARING_CLASS, (void *, void **), call.method, &owner);
    JVM_CALL(int, jvmti, JVMTI_GET_CLASS_SIGNATURE, (void *, char **, char **), owner, &signature,
             NULL);
    JVM_CALL(int, jvmti, JVMTI_GET_SOURCE_FILE_NAME, (void *, char **), owner, &file);
    const char *path = signature ? signature + 1 : "", *slash = strrchr(path, '/');
    *place = (struct place){RUNTIME_JVM, line_of(jvmti, call)};
    /* After a dot comes a hidden class's address, which differs in each run. */
    snprintf(place->function, sizeof place->function, "%.*s.%s", (int)strcspn(path, ".;"), path,
             method ? method : "");
    for (char *at = place->function; (at = strchr(at, '/'));)
        *at = '.';
    if (file)
        snprintf(place->file, sizeof place->file, "%.*s%s", slash ? (int)(slash + 1 - path) : 0,
                 path, file);
    deallocate(jvmti, method);
    deallocate(jvmti, signature);
    deallocate(jvmti, file);
    JVM_CALL(void, jni, JNI_DELETE_LOCAL_REF, (void *), owner);
}

static uint32_t stack_of(jvm_table *jvmti, jvm_table *jni, const struct jvmti_frame *calls,
                         uint32_t depth)
{
    static uint64_t frames[DEPTH];
    for (uint32_t i = 0; i < depth; i++) {
        uint64_t hash =
            hash_mix(hash_mix(0, (uintptr_t)calls[i].method), (uint64_t)calls[i].location);
        struct known_site *known = &state->sites[hash % LENGTH(state->sites)];
        if (memcmp(&known->call, &calls[i], sizeof *calls) != 0) {
            describe(jvmti, jni, calls[i], &state->place);
            *known = (struct known_site){calls[i], adapter_name(&state->place)};
        }
        frames[i] = known->frame;
    }
    return adapter_sampled_stack(frames, depth);
}

/* It lets go of the reference if so. */
static bool has_died(jvm_table *jni, void *reference)
{
    if (!JVM_CALL(uint8_t, jni, JNI_IS_SAME_OBJECT, (void *, void *), reference, NULL))
        return false;
    if (reference)
        JVM_CALL(void, jni, JNI_DELETE_WEAK_GLOBAL_REF, (void *), reference);
    return true;
}

static void *hold_weakly(jvm_table *jni, void *object)
{
    return JVM_CALL(void *, jni, JNI_NEW_WEAK_GLOBAL_REF, (void *), object);
}

static void judge_samples(jvm_table *jni)
{
    size_t kept = 0;
    for (size_t i = 0; i < sample_count; i++) {
        struct sample sample = state->samples[i];
        struct sampled *row = &heap[sample.stack];
        struct sampled_amount weight = adapter_weigh(sample.size);
        bool is_dead = has_died(jni, sample.reference), is_fresh = i >= settled_count;
        if (is_dead || is_fresh)
            sampled_add(is_fresh ? &row->fresh : &row->settled,
                        (struct sampled_amount){-weight.bytes, -weight.count});
        if (is_dead)
            row->dead_bytes += weight.bytes;
        else
            state->samples[kept++] = sample;
        if (is_fresh && !is_dead)
            sampled_add(&row->settled, weight);
    }
    sample_count = settled_count = kept;
}

static void renew_canary(jvm_table *jni)
{
    void *garbage = JVM_CALL(void *, jni, JNI_NEW_BYTE_ARRAY, (int32_t), 0);
    if (!garbage)
        ((void (*)(jvm_table *))(*jni)[JNI_EXCEPTION_CLEAR])(jni);
    canary = hold_weakly(jni, garbage);
    JVM_CALL(void, jni, JNI_DELETE_LOCAL_REF, (void *), garbage);
}

static void on_sample(jvm_table *jvmti, jvm_table *jni, void *thread, void *object, void *type,
                      int64_t size)
{
    (void)thread, (void)type;
    static PER_THREAD bool is_sampling; /* the canary may be sampled too */
    struct jvmti_frame calls[DEPTH];
    int32_t depth = 0;
    if (is_sampling)
        return;
    is_sampling = true;
    JVM_CALL(int, jvmti, JVMTI_GET_STACK_TRACE,
             (void *, int32_t, int32_t, struct jvmti_frame *, int32_t *), NULL, 0, DEPTH, calls,
             &depth);
    pthread_mutex_lock(&guard);
    if (has_died(jni, canary)) {
        judge_samples(jni);
        renew_canary(jni);
    }
    if (sample_count < SAMPLES_MAX) {
        uint32_t stack = stack_of(jvmti, jni, calls, (uint32_t)depth);
        state->samples[sample_count++] =
            (struct sample){hold_weakly(jni, object), (uint64_t)size % ((uint64_t)1 << 43),
                            stack % (1 << STACK_ID_BITS)};
        sampled_add(&heap[stack].fresh, adapter_weigh((uint64_t)size));
    } else {
        adapter_fail(RUNTIME_JVM, "its heap has more than %d samples", SAMPLES_MAX);
    }
    pthread_mutex_unlock(&guard);
    is_sampling = false;
}

/* HotSpot describes its own structures for debuggers. The offset or address of a field, or -1. */
static int64_t find_field(void *library, const char *type, const char *field)
{
    const struct {
        const char *type, *field, *declared_as;
        int32_t is_static;
        int64_t offset, address;
    } *const *entries = dlsym(library, "gHotSpotVMStructs");
    const uint64_t *stride = dlsym(library, "gHotSpotVMStructEntryArrayStride");
    for (size_t i = 0; entries && stride && *stride == sizeof **entries && (*entries)[i].type; i++)
        if (same_text((*entries)[i].type, type) && same_text((*entries)[i].field, field))
            return (*entries)[i].is_static ? (*entries)[i].address : (*entries)[i].offset;
    return -1;
}

static bool find_heap(void *library)
{
    int64_t pointer = find_field(library, "Universe", "_collectedHeap"),
            reserved = find_field(library, "CollectedHeap", "_reserved");
    if (pointer < 0 || reserved < 0)
        return false;
    const struct {
        uint64_t start, words;
    } *region = (const void *)(*(const char *const *)pointer + reserved); // NOLINT(*-int-to-ptr)
    tables.runtime.heap_start = region->start;
    tables.runtime.heap_end = region->start + region->words * sizeof(void *);
    return region->words;
}

static bool start_sampling(jvm_table *jvmti)
{
    const uint64_t capabilities[2] = {1ULL << JVMTI_CAN_GET_SOURCE_FILE_NAME |
                                      1ULL << JVMTI_CAN_GET_LINE_NUMBERS |
                                      1ULL << JVMTI_CAN_SAMPLE_OBJECTS};
    __typeof__(on_sample) *const callbacks[] = {
        [JVMTI_EVENT_SAMPLED_OBJECT_ALLOC - JVMTI_FIRST_EVENT] = on_sample};
    return !JVM_CALL(int, jvmti, JVMTI_ADD_CAPABILITIES, (const void *), capabilities) &&
           !JVM_CALL(int, jvmti, JVMTI_SET_HEAP_SAMPLING_INTERVAL, (int32_t), SAMPLE_BYTES) &&
           !JVM_CALL(int, jvmti, JVMTI_SET_EVENT_CALLBACKS, (const void *, int32_t), callbacks,
                     sizeof callbacks) &&
           !((int (*)(jvm_table *, int, int, void *, ...))(
               *jvmti)[JVMTI_SET_EVENT_NOTIFICATION_MODE])(jvmti, JVMTI_ENABLE,
                                                           JVMTI_EVENT_SAMPLED_OBJECT_ALLOC, NULL);
}

static void adapt(void *library, jvm_table *jni)
{
    jvm_table *vm, *jvmti;
    if (!adapter_begin(RUNTIME_JVM) || !(heap = adapter_open_heap(RUNTIME_JVM)))
        return;
    if (JVM_CALL(int, jni, JNI_GET_JAVA_VM, (jvm_table **), &vm) ||
        JVM_CALL(int, vm, VM_GET_ENV, (jvm_table **, int32_t), &jvmti, JVMTI_VERSION_11))
        adapter_fail(RUNTIME_JVM, "it lacks the JVMTI of Java 11");
    else if (!find_heap(library))
        adapter_fail(RUNTIME_JVM, "it is not HotSpot, or its collector is ZGC");
    else if (!(state = shadow_map(sizeof *state)))
        adapter_fail(RUNTIME_JVM, "the probe ran out of address space");
    else if (!start_sampling(jvmti))
        adapter_fail(RUNTIME_JVM, "it would not sample allocations, as when another agent does");
    else
        tables.runtime.runtime = RUNTIME_JVM;
}

static void *library;
static void *(*find_loaded_class)(jvm_table *jni, void *loader, void *name);

static void find_library(void)
{
    library = dlopen("libjvm.so", RTLD_LAZY | RTLD_NOLOAD);
    if (!FIND_FUNCTION(find_loaded_class, library ? library : RTLD_NEXT, "JVM_FindLoadedClass"))
        abort();
}

/* Every class loader calls it, first of all for the program's main class. */
EXPORT void *before_loading_class(jvm_table *jni, void *loader,
                                  void *name) __asm__("JVM_FindLoadedClass");
void *before_loading_class(jvm_table *jni, void *loader, void *name)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    static atomic_bool has_tried;
    pthread_once(&once, find_library);
    if (records_stacks && !has_tried && !atomic_exchange(&has_tried, true))
        adapt(library, jni);
    return find_loaded_class(jni, loader, name);
}
