#include "spaces/observed.h"

#include "base/heap.h"

struct instance {
    const struct observed_storage *observed;
    void *inner;
};

static const struct mapbench_storage *enter(const struct instance *instance)
{
    instance->observed->observer->before(instance->observed->observer);
    return instance->observed->inner;
}

static void leave(const struct instance *instance, enum operation operation)
{
    instance->observed->observer->after(instance->observed->observer, operation);
}

static void observed_close(void *context)
{
    struct instance *instance = context;
    storage_close(enter(instance), instance->inner);
    leave(instance, OPERATION_OTHER);
    heap_free(HEAP_READER, instance, sizeof *instance);
}

static void observed_inherit(void *context, struct mapbench_space *child,
                             struct mapbench_space *parent)
{
    const struct instance *instance = context;
    enter(instance)->inherit(instance->inner, child, parent);
    leave(instance, OPERATION_FORK);
}

static void observed_map(void *context, struct mapbench_space *space,
                         const struct mapbench_mapping *mapping)
{
    const struct instance *instance = context;
    enter(instance)->map(instance->inner, space, mapping);
    leave(instance, OPERATION_MMAP);
}

static const struct mapbench_mapping *
observed_next(void *context, const struct mapbench_space *space, uint64_t address)
{
    const struct instance *instance = context;
    const struct mapbench_mapping *mapping = enter(instance)->next(instance->inner, space, address);
    leave(instance, OPERATION_LOOKUP);
    return mapping;
}

static size_t observed_count(void *context, const struct mapbench_space *space)
{
    const struct instance *instance = context;
    size_t count = enter(instance)->count(instance->inner, space);
    leave(instance, OPERATION_OTHER);
    return count;
}

static void observed_clear(void *context, struct mapbench_space *space)
{
    const struct instance *instance = context;
    enter(instance)->clear(instance->inner, space);
    leave(instance, OPERATION_OTHER);
}

void observed_init(struct observed_storage *observed, const struct mapbench_storage *inner,
                   const struct storage_observer *observer)
{
    *observed = (struct observed_storage){*inner, inner, observer};
    struct mapbench_storage *storage = &observed->storage;
    storage->open = NULL; /* it could not tell which observed storage it is for */
    storage->close = observed_close;
    storage->inherit = observed_inherit;
    storage->map = observed_map;
    storage->next = observed_next;
    storage->count = observed_count;
    storage->clear = observed_clear;
}

void *storage_open(const struct mapbench_storage *storage, uint64_t *counters)
{
    if (storage->close != observed_close)
        return storage->open ? storage->open(counters) : counters;
    struct instance *instance = heap_new(HEAP_READER, struct instance);
    instance->observed = (const struct observed_storage *)storage;
    instance->inner = storage_open(enter(instance), counters);
    leave(instance, OPERATION_OTHER);
    return instance;
}

void storage_close(const struct mapbench_storage *storage, void *instance)
{
    if (storage->close)
        storage->close(instance);
}
