/* The built-in ways to store an address space. They have the same interface as a plug-in's. */
#pragma once

#include "base/util.h"

#include <mapbench.h>

/* The counters that they all have, which are also their instance. */
enum {
    MAPS_COPIED,       /* per-map allocations made only because of a fork */
    COW_COPIES,        /* shared maps copied so that one process could trim them */
    TABLES_LENT,       /* forks that put off their copy; the next two are among them */
    TABLES_COPIED,     /* ...until someone wrote */
    TABLES_GIVEN_BACK, /* ...and never made it */
};

#define BUILT_IN_STORAGE(storage_name)                                             \
    .interface = MAPBENCH_INTERFACE, .name = (storage_name),                       \
    .counter_names = {"maps_copied", "cow_copies", "tables_lent", "tables_copied", \
                      "tables_given_back"}

extern const struct mapbench_storage copied_storage, shared_storage, lent_storage,
    persistent_storage, array_storage, array_shared_storage, array_lent_storage;
