/* A storage around another, to keep an eye on its calls. */
#pragma once

#include "spaces/space.h"

enum operation {
    OPERATION_FORK,
    OPERATION_MMAP,
    OPERATION_LOOKUP,
    OPERATION_OTHER,
    OPERATIONS
};

struct storage_observer {
    void (*before)(const struct storage_observer *observer);
    void (*after)(const struct storage_observer *observer, enum operation operation);
};

/* `storage` is the one to use. It has the inner one's names, and must not move. */
struct observed_storage {
    struct mapbench_storage storage;
    const struct mapbench_storage *inner;
    const struct storage_observer *observer;
};

void observed_init(struct observed_storage *observed, const struct mapbench_storage *inner,
                   const struct storage_observer *observer);

/* Opens any storage, observed or not. */
void *storage_open(const struct mapbench_storage *storage, uint64_t *counters);
void storage_close(const struct mapbench_storage *storage, void *instance);
