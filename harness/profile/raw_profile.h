/* A heap profile before it has names: stacks of return addresses, and the modules that they lie in.
 */
#pragma once

#include "allocators/probe/journal.h"
#include "base/array.h"

/* The first four are those of any heap profile; only the probe's own has the rest. */
enum heap_amount {
    ALLOC_OBJECTS,
    ALLOC_SPACE,
    INUSE_OBJECTS,
    INUSE_SPACE, /* at the peak */
    EXIT_OBJECTS,
    EXIT_SPACE,
    MAPPED_SPACE, /* at the peak of the program's own anonymous mappings */
    HEAP_AMOUNTS
};

struct raw_stack {
    size_t first, depth; /* in `addresses`, innermost first */
    const char *root;    /* a name to stand above its frames, or NULL */
    uint64_t amounts[HEAP_AMOUNTS];
};

/* All zero is empty. */
struct raw_profile {
    ARRAY(struct module) modules;
    ARRAY(struct raw_stack) stacks;
    ARRAY(uint64_t) addresses;
    size_t amount_count;
    char program[1024];
};

void raw_profile_free(struct raw_profile *profile);

/* Believes nothing in the journal, which a broken program may have written over. `journal` is NULL
 * for a process that got none. */
void raw_profile_from_journal(struct raw_profile *profile, const struct journal *journal,
                              uint64_t peak_bytes);

uint64_t raw_profile_total(const struct raw_profile *profile);
