#include "runtimes/samples.h"

#define CHUNK_ALIGNMENT (256 * KIB)       /* of V8's heap, which nothing else of node's asks for */
#define GUARDED_BYTES ((uint64_t)4 << 30) /* WebAssembly reserves more, and no chunk as much */

static void describe(struct adaptation *adaptation, struct runtime_process process,
                     struct object_heap *heap)
{
    (void)adaptation;
    if (process.live->tables.runtime.runtime != RUNTIME_NODE)
        return;
    array_for_each(const struct own_mapping, mapping, &process.live->mappings) {
        struct range range = mapping->range;
        if (range.start % CHUNK_ALIGNMENT == 0 && range.end - range.start < GUARDED_BYTES)
            *array_push(HEAP_ANALYSIS, &heap->arenas) = range;
    }
    samples_add_probed(heap, process, "(free in V8's heap)");
}

const struct runtime node_runtime = {"node", RUNTIME_NODE, .is_sampled = true, describe};
