/* A symbol table: disjoint ranges of 16 bytes each, and one block of names, still mangled. */
#pragma once

#include "base/array.h"

struct symbol {
    uint64_t start;
    uint32_t size;
    uint32_t name; /* one symbol split around another has the same name in both pieces */
};

/* All zero is empty. */
struct symtab {
    ARRAY(struct symbol) symbols;
    ARRAY(char) names; /* each behind its tag */
};

void symtab_free(struct symtab *symtab);

/* NULL in a gap. */
const struct symbol *symtab_find(const struct symtab *symtab, uint64_t address);

static inline const char *symtab_name(const struct symtab *symtab, const struct symbol *symbol)
{
    return symtab->names.items + symbol->name;
}

/* Tells apart symbols of one name, but not the pieces of one symbol: the low bits of its start. */
static inline uint32_t symtab_tag(const struct symtab *symtab, const struct symbol *symbol)
{
    uint32_t tag;
    memcpy(&tag, symtab_name(symtab, symbol) - sizeof tag, sizeof tag);
    return tag;
}

/* Ascending addresses. A table loaded for these is right for them alone, and much smaller. */
struct wanted {
    const uint64_t *addresses;
    size_t count;
};

/* In order of preference among aliases. */
enum binding {
    BINDING_GLOBAL,
    BINDING_LOCAL,
    BINDING_WEAK
};

struct raw_symbol {
    uint64_t start, end;
    const char *name;
    uint32_t order;
    enum binding binding;
};

/* Collects symbols as a file lists them: unsorted, aliased, overlapping. All zero is empty. */
struct symtab_builder {
    ARRAY(struct raw_symbol) symbols;
    uint32_t added;
    ARRAY(char *) blocks; /* for names that have no other home */
    size_t block_left;
};

enum {
    SYMBOL_NAME_MAX = 4096
};

/* Room for a name of up to SYMBOL_NAME_MAX bytes that lasts as long as the builder. */
char *builder_name_space(struct symtab_builder *builder, size_t size);

/* `name` is borrowed until builder_finish. */
void builder_add(struct symtab_builder *builder, uint64_t start, uint64_t size,
                 enum binding binding, const char *name);

/* perf's clean-up: stretches symbols without a size to the next one, then picks among aliases. */
void builder_settle(struct symtab_builder *builder);

/* Frees the builder. Where symbols overlap, the one that starts last wins. `wanted` may be NULL. */
struct symtab builder_finish(struct symtab_builder *builder, const struct wanted *wanted);
