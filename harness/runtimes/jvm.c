#include "runtimes/samples.h"

static void describe(struct adaptation *adaptation, struct runtime_process process,
                     struct object_heap *heap)
{
    (void)adaptation;
    const struct runtime_tables *tables = &process.live->tables.runtime;
    if (tables->runtime != RUNTIME_JVM)
        return;
    *array_push(HEAP_ANALYSIS, &heap->arenas) =
        (struct range){tables->heap_start, tables->heap_end};
    samples_add_probed(heap, process, "(free in the Java heap)");
}

const struct runtime jvm_runtime = {"JVM", RUNTIME_JVM, .is_sampled = true, describe};
