/* A heap profile before it has names: stacks of return addresses, and the modules that they lie in.
 */
#pragma once

#include "allocators/probe/journal.h"
#include "base/array.h"
#include "base/table.h"
#include "stacks/call_tree.h"

/* The first four are those of any heap profile; only the probe's own has the rest. */
enum heap_amount {
    ALLOC_OBJECTS,
    ALLOC_SPACE,
    INUSE_OBJECTS,
    INUSE_SPACE, /* at the peak */
    EXIT_OBJECTS,
    EXIT_SPACE,
    MAPPED_SPACE, /* at the peak of the program's own anonymous mappings */
    HEAP_AMOUNTS,
    /* A profile of pages has INUSE_SPACE and these. */
    COPIED_BY = INUSE_SPACE + 1,
    COPIED_FROM,
};

#define TOO_DEEP "(past the limit on depth)" /* as the root of a stack */
#define GENERATED_CODE "[generated code]"    /* as the path of a module */

struct placed_bytes {
    uint64_t place; /* as a frame has it */
    uint64_t bytes;
};

struct raw_stack {
    size_t first, depth; /* in `addresses`, innermost first */
    const char *root;    /* a name to stand above its frames, or NULL */
    const char *heading; /* and one above that */
    uint64_t amounts[HEAP_AMOUNTS];
};

/* All zero is empty. */
struct raw_profile {
    ARRAY(struct module) modules;
    ARRAY(struct raw_stack) stacks;
    ARRAY(uint64_t) addresses;
    size_t amount_count;               /* 0 if it was never taken */
    const struct amount_type *types;   /* of its amounts from INUSE_SPACE on, if it has no others */
    double seconds;                    /* that a growth took */
    struct table positions;            /* of a journal's stacks, by hash */
    bool is_of_pages;                  /* by who touched them first */
    ARRAY(struct placed_bytes) places; /* the pages of binaries' own data, where each was touched */
    uint32_t program_module;
    char program[1024];
};

void raw_profile_free(struct raw_profile *profile);

/* These empty it. The first leaves it ready for every amount of a journal. `types` must last. */
void raw_profile_restart(struct raw_profile *profile);
void raw_profile_restart_with(struct raw_profile *profile, const struct amount_type *types,
                              size_t count);

extern const struct amount_type inuse_space, exit_space, growth_space, page_amounts[3];

/* The name above a probe's stack of that kind and depth, or NULL. */
const char *raw_stack_root(enum stack_kind kind, uint32_t depth);

enum journal_view {
    VIEW_ALL, /* every amount; the others give only INUSE_SPACE */
    VIEW_NOW,
    VIEW_OWN_NOW, /* without what it inherited */
    VIEW_OWN_AT_TREE_PEAK,
};

/* Believes nothing in the journal, which a broken program may have written over. */
void raw_profile_add_journal(struct raw_profile *profile, const struct journal *journal,
                             enum journal_view view, uint64_t tree_peak_bytes);

/* Returns its amounts, which last until the next is added. `root` may be NULL, and must last. */
uint64_t *raw_profile_add_stack(struct raw_profile *profile, const char *root,
                                const uint64_t *frames, size_t depth);

/* Bytes without a stack. `name` must last. */
void raw_profile_add_rest(struct raw_profile *profile, const char *name, uint64_t bytes);

/* Leaves what each stack has gained since `earlier`. */
void raw_profile_subtract(struct raw_profile *profile, const struct raw_profile *earlier);

void raw_profile_set_modules(struct raw_profile *profile, const struct module *modules,
                             size_t count);

uint64_t raw_profile_total(const struct raw_profile *profile);
