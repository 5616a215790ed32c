/* The binaries in this process, found without the loader's lock. */
#pragma once

#include "allocators/probe/state.h"

#define NO_MODULE UINT32_MAX

/* A binary at one address. It is kept when closed, as it is often loaded there again. */
struct loaded {
    struct loaded *next;
    const struct link_map *map; /* NULL while it is not loaded */
    struct range range;
    uint64_t bias;   /* what the loader adds to its link addresses */
    uint32_t number; /* among the ledger's modules, or NO_MODULE */
    const uint8_t *eh_frame_header;
};

extern _Atomic uint32_t modules_unloads; /* how many have been unloaded */

/* `shared` is the ledger's table. */
void modules_start(struct module *shared);

/* The module that holds `address`; empty if there is none. */
struct range modules_range_of(const void *address);

/* These two need the lock. NULL if no module holds `address`. */
const struct loaded *modules_find(uint64_t address);
void modules_note_closed(void);
