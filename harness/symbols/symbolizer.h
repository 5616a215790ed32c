/*
 * Names, lines and inline frames, for traces and profiles alike. A place is an image, by its number
 * with the symbolizer's owner, and an offset: in the file, or for the kernel and JITs the address.
 */
#pragma once

#include "base/names.h"
#include "symbols/binary.h"

#define NO_IMAGE UINT32_MAX

/* Binaries that gave no symbols because they are not the recorded ones. Plain data. */
struct mismatches {
    uint64_t count;
    char example[256];
};

struct symbolizer {
    const struct symbol_options *options;
    struct image (*describe)(const void *owner, uint32_t number);
    const void *owner;
    /* The rest starts as zeros. */
    ARRAY(struct cached_image *) images; /* by number; NULL until it is needed */
    struct symtab kallsyms;
    bool has_kallsyms;
    struct mismatches mismatches;
    char name[SYMBOL_NAME_MAX];
};

void symbolizer_free(struct symbolizer *symbolizer);

/* The mangled name, or NULL; it lasts until the next call. Whole tables are loaded, and kept. */
const char *symbolizer_name(struct symbolizer *symbolizer, uint32_t image, uint64_t offset);

/* The function there, then each that is inlined into it. Returns their number, at least 1. */
size_t symbolizer_places(struct symbolizer *symbolizer, uint32_t image, uint64_t offset,
                         struct source_place places[INLINE_DEPTH_MAX]);

/* The image's code and its table, which last as long as the symbolizer. */
struct binary *symbolizer_binary(struct symbolizer *symbolizer, uint32_t image);
const struct symtab *symbolizer_table(struct symbolizer *symbolizer, uint32_t image);

/* Loads a whole table, for the caller to free. */
struct loaded symbolizer_load(struct symbolizer *symbolizer, uint32_t image);

/* An array of items, each starting with a uint64_t offset, that all need a name. */
struct lookups {
    void *items;
    size_t count, item_size;
    size_t images;       /* their numbers lie below this */
    struct names *names; /* gets the demangled names */
    void *context;
    uint32_t (*image_of)(const void *item, void *context); /* may return NO_IMAGE */
    /* Called once for each item that has a name. `tag` tells apart symbols of one name. */
    void (*found)(void *item, uint32_t name, uint32_t tag, void *context);
};

/* Reorders the items. Of each table it keeps only the symbols that they hit. */
void symbolizer_name_all(struct symbolizer *symbolizer, struct lookups *lookups);
