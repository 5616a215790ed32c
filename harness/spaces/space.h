/* An address space, and the ways to store one. */
#pragma once

#include "base/util.h"

struct dso;

/* Covers [start, end). */
struct mapping {
    uint64_t start, end;
    uint64_t pgoff; /* the file offset of `start` */
    struct dso *dso;
    uint32_t prot, flags;
    uint32_t origin;     /* the id of the address space that first mapped it */
    bool uses_addresses; /* its symbols are found by address, not by file offset */
};

struct space_stats {
    uint64_t maps_copied;   /* per-map allocations made only because of a fork */
    uint64_t cow_copies;    /* shared maps copied so that one process could trim them */
    uint64_t tables_lent;   /* forks that put off their copy; the next two are among them */
    uint64_t tables_copied; /* ...until someone wrote */
    uint64_t tables_spared_by_exec;
};

/* All zero is empty. What `maps` points to is the storage's business. */
struct space {
    void *maps;
};

/* A change to one space never shows in another. */
struct storage {
    /* Gives the empty `child` the maps of `parent`. */
    void (*inherit)(struct space *child, struct space *parent, struct space_stats *stats);

    /* Adds a non-empty mapping, evicting whatever part of others it overlaps. */
    void (*map)(struct space *space, const struct mapping *mapping, struct space_stats *stats);

    /* The lowest mapping that ends after `address`, or NULL. Lasts until this space changes. */
    const struct mapping *(*next)(const struct space *space, uint64_t address);

    size_t (*count)(const struct space *space);

    /* Empties the space. Returns whether that spared a copy which a fork had put off. */
    bool (*clear)(struct space *space);
};

extern const struct storage copied_storage;
extern const struct storage shared_storage;
extern const struct storage lent_storage;
extern const struct storage persistent_storage;
