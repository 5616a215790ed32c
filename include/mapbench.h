/*
 * Your own way to store address spaces, as a plug-in for mapbench. Define `mapbench_storages`,
 * build a shared library, and pass it to --plugin. The manual's own-strategy.md goes step by step.
 *
 * Take all memory from malloc or new: it is counted, and anything else is refused. All calls come
 * from one thread, but several instances may be open at once.
 */
#ifndef MAPBENCH_H
#define MAPBENCH_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define MAPBENCH_INTERFACE 1
#define MAPBENCH_COUNTERS 8

/* Covers [start, end). Only the first three members mean anything to a storage; keep the rest. */
struct mapbench_mapping {
    uint64_t start, end;
    uint64_t pgoff; /* the file offset of `start`, so it advances when the front is trimmed */
    void *dso;
    uint32_t prot, flags;
    uint32_t origin;     /* the id of the address space that first mapped it */
    bool uses_addresses; /* its symbols are found by address, not by file offset */
};

/* One process's maps. It starts as NULL, which is empty; what else it holds is up to the storage.
 */
struct mapbench_space {
    void *maps;
};

/* A change to one space must never show in another. */
struct mapbench_storage {
    unsigned interface;                           /* MAPBENCH_INTERFACE */
    const char *name;                             /* up to 100 letters, digits and _-. */
    const char *summary;                          /* one line, or NULL */
    const char *counter_names[MAPBENCH_COUNTERS]; /* the unused ones are NULL */

    /* Returns the instance that the other functions get. `counters` are zero, go with
     * `counter_names`, and last until `close`. Without `open`, they themselves are the instance. */
    void *(*open)(uint64_t *counters);

    /* Called once every space has been cleared. May be NULL. */
    void (*close)(void *instance);

    /* Gives the empty `child` the maps of `parent`. */
    void (*inherit)(void *instance, struct mapbench_space *child, struct mapbench_space *parent);

    /* Adds a copy of a non-empty mapping, evicting whatever part of others it overlaps. */
    void (*map)(void *instance, struct mapbench_space *space,
                const struct mapbench_mapping *mapping);

    /* The lowest mapping that ends after `address`, less its evicted parts; or NULL. It must stay
     * as it is until this space is next passed to `inherit`, `map` or `clear`. */
    const struct mapbench_mapping *(*next)(void *instance, const struct mapbench_space *space,
                                           uint64_t address);

    /* How many mappings it holds. This is for statistics only. */
    size_t (*count)(void *instance, const struct mapbench_space *space);

    /* Empties the space, and leaves it NULL. */
    void (*clear)(void *instance, struct mapbench_space *space);
};

/* The plug-in's storages, up to a NULL. */
extern __attribute__((visibility("default")))
const struct mapbench_storage *const mapbench_storages[];

#ifdef __cplusplus
}
#endif

#endif
