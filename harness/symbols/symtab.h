/* A symbol table: disjoint ranges of 16 bytes each, and one block of names, still mangled. */
#pragma once

#include "base/array.h"
#include "base/sort.h"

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

/* In order of preference among aliases. */
enum binding {
    BINDING_GLOBAL,
    BINDING_LOCAL,
    BINDING_WEAK
};

enum {
    SYMBOL_NAME_MAX = 4096
};

struct raw_symbol {
    uint64_t start, end;
    uint32_t name;      /* an offset in its store */
    uint32_t store : 2; /* 0 is the builder's own text; `read_name` tells the rest apart */
    uint32_t binding : 2;
    uint32_t order : 28;
};

/* Collects symbols as a file lists them: unsorted, aliased, overlapping. */
struct symtab_builder {
    /* If set, the table will be right for these addresses alone, and much smaller. */
    const struct keys *wanted;
    /* Names outside the builder are fetched only if they turn out to matter. */
    const char *(*read_name)(void *context, const struct raw_symbol *symbol,
                             char buffer[SYMBOL_NAME_MAX]);
    void *context;

    ARRAY(struct raw_symbol) symbols;
    uint32_t added;
    ARRAY(char) text;
};

/* A size of 0 is for builder_settle to fill in. */
void builder_add(struct symtab_builder *builder, uint64_t start, uint64_t size,
                 enum binding binding, unsigned store, uint32_t name);

/* Adds a global symbol, and keeps a copy of its name. */
void builder_add_named(struct symtab_builder *builder, uint64_t start, uint64_t size,
                       const char *name);

/* perf's clean-up: stretches symbols without a size to the next one, then picks among aliases. */
void builder_settle(struct symtab_builder *builder);

/* Frees the builder. Where symbols overlap, the one that starts last wins. */
struct symtab builder_finish(struct symtab_builder *builder);
