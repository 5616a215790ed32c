/* Names the places that a replay locates: sample by sample, or in bulk at the end. */
#pragma once

#include "base/names.h"
#include "replay/replay.h"
#include "symbols/sources.h"

/* Binaries that gave no symbols because they are not the recorded ones. Plain data. */
struct mismatches {
    uint64_t count;
    char example[256];
};

struct cached_symtab {
    bool loaded;
    struct symtab symtab;
};

struct symbolizer {
    const struct symbol_options *options;
    const struct replay *replay;
    ARRAY(struct cached_symtab) tables; /* by source */
    struct mismatches mismatches;
    char name[SYMBOL_NAME_MAX];
};

void symbolizer_init(struct symbolizer *symbolizer, const struct symbol_options *options,
                     const struct replay *replay);
void symbolizer_free(struct symbolizer *symbolizer);

/*
 * The mangled name, or NULL; it lasts until the next call. A DSO's table is loaded when first
 * needed, and kept.
 */
const char *symbolizer_name(struct symbolizer *symbolizer, struct location location);

/* Loads a whole table, for the caller to free. */
struct symtab symbolizer_load(struct symbolizer *symbolizer, const struct dso *dso,
                              struct file_sizes *file);

/* DSOs with the same source share one table: the kernel and its modules. */
size_t symbolizer_source(const struct dso *dso);

/* An array of items, each starting with a uint64_t offset, that all need a name. */
struct lookups {
    void *items;
    size_t count, item_size;
    struct names *names; /* gets the demangled names */
    void *context;
    const struct dso *(*dso_of)(const void *item, void *context); /* may return NULL */
    /* Called once for each item that has a name. `tag` tells apart symbols of one name. */
    void (*found)(void *item, uint32_t name, uint32_t tag, void *context);
};

/* Reorders the items. Of each table it keeps only the symbols that they hit. */
void symbolizer_name_all(struct symbolizer *symbolizer, struct lookups *lookups);
