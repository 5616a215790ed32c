#include "symbols/symtab.h"

#include "base/sort.h"
#include "symbols/demangle.h"

enum {
    PAGE = 4096,
    ORDER_MAX = (1 << 28) - 1
};

#define NOT_STORED UINT32_MAX

void symtab_free(struct symtab *symtab)
{
    array_free(HEAP_SYMBOLS, &symtab->symbols);
    array_free(HEAP_SYMBOLS, &symtab->names);
}

const struct symbol *symtab_find(const struct symtab *symtab, uint64_t address)
{
    size_t count = symtab->symbols.count;
    if (!count)
        return NULL;
    const struct symbol *symbol = symtab->symbols.items;
    for (size_t half; (half = count / 2); count -= half)
        symbol += symbol[half].start <= address ? half : 0;
    return address >= symbol->start && address - symbol->start < symbol->size ? symbol : NULL;
}

void builder_add(struct symtab_builder *builder, uint64_t start, uint64_t size,
                 enum binding binding, unsigned store, uint32_t name)
{
    *array_push(HEAP_SYMBOLS, &builder->symbols) =
        (struct raw_symbol){start,       add_saturating(start, size), name, store & 3,
                            binding & 3, builder->added++ & ORDER_MAX};
}

void builder_add_named(struct symtab_builder *builder, uint64_t start, uint64_t size,
                       const char *name)
{
    size_t length = strnlen(name, SYMBOL_NAME_MAX - 1);
    if (builder->text.count + length >= UINT32_MAX)
        return;
    builder_add(builder, start, size, BINDING_GLOBAL, 0, (uint32_t)builder->text.count);
    *(char *)mempcpy(array_extend(HEAP_SYMBOLS, &builder->text, length + 1), name, length) = '\0';
}

static const char *raw_name(const struct symtab_builder *builder, const struct raw_symbol *symbol,
                            char buffer[SYMBOL_NAME_MAX])
{
    return symbol->store ? builder->read_name(builder->context, symbol, buffer)
                         : builder->text.items + symbol->name;
}

static bool is_wanted(const struct symtab_builder *builder, uint64_t start, uint64_t end)
{
    const struct keys *wanted = builder->wanted;
    size_t first = wanted ? keys_below(wanted, start) : 0;
    return !wanted || (first < wanted->count && keys_at(wanted, first) < end);
}

static int by_start(const void *left, const void *right, void *context)
{
    (void)context;
    const struct raw_symbol *a = left, *b = right;
    return a->start != b->start ? ORDER(a->start, b->start) : ORDER(a->order, b->order);
}

static void sort_symbols(struct symtab_builder *builder)
{
    struct raw_symbol *symbols = builder->symbols.items;
    for (size_t i = 1; i < builder->symbols.count; i++) {
        if (by_start(&symbols[i - 1], &symbols[i], NULL) > 0) {
            sort_by_key(symbols, builder->symbols.count, sizeof *symbols, by_start);
            return;
        }
    }
}

static bool is_better_alias(const struct symtab_builder *builder, const struct raw_symbol *later,
                            const struct raw_symbol *earlier)
{
    if ((later->end == later->start) != (earlier->end == earlier->start))
        return later->end != later->start;
    if (later->binding != earlier->binding)
        return later->binding < earlier->binding;
    if (later->end == earlier->end && !is_wanted(builder, later->start, later->end))
        return false;

    char mangled[2][SYMBOL_NAME_MAX];
    struct demangled buffers[2];
    const char *a = raw_name(builder, later, mangled[0]),
               *b = raw_name(builder, earlier, mangled[1]);
    if (same_text(a, b))
        return false;
    a = demangle(a, &buffers[0]);
    b = demangle(b, &buffers[1]);
    size_t a_underscores = strspn(a, "_"), b_underscores = strspn(b, "_");
    return a_underscores != b_underscores ? a_underscores < b_underscores : strlen(a) > strlen(b);
}

void builder_settle(struct symtab_builder *builder)
{
    sort_symbols(builder);
    struct raw_symbol *symbols = builder->symbols.items;
    size_t count = builder->symbols.count, kept = 0;
    for (size_t i = 0; i < count; i++) {
        struct raw_symbol symbol = symbols[i];
        if (symbol.end == symbol.start)
            symbol.end = i + 1 < count ? symbols[i + 1].start
                                       : add_saturating(symbol.start, 2 * PAGE - 1) / PAGE * PAGE;
        if (!kept || symbols[kept - 1].start != symbol.start)
            symbols[kept++] = symbol;
        else if (is_better_alias(builder, &symbol, &symbols[kept - 1]))
            symbols[kept - 1] = symbol;
    }
    builder->symbols.count = kept;
}

struct open_symbol {
    const struct raw_symbol *raw;
    uint32_t name;
};

/* Sweeps upwards with a stack of the symbols that have begun, the latest on top. */
struct sweep {
    struct symtab symtab;
    const struct symtab_builder *builder;
    ARRAY(struct open_symbol) open;
    uint64_t at;
    size_t next_wanted; /* the first that is not below `at` */
};

static void emit(struct sweep *sweep, struct open_symbol *symbol, uint64_t end)
{
    struct symtab *symtab = &sweep->symtab;
    const struct keys *wanted = sweep->builder->wanted;
    while (wanted && sweep->next_wanted < wanted->count &&
           keys_at(wanted, sweep->next_wanted) < sweep->at)
        sweep->next_wanted++;
    if (wanted &&
        (sweep->next_wanted == wanted->count || keys_at(wanted, sweep->next_wanted) >= end))
        return;
    if (symbol->name == NOT_STORED) {
        char buffer[SYMBOL_NAME_MAX];
        const char *name = raw_name(sweep->builder, symbol->raw, buffer);
        size_t size = strlen(name) + 1;
        uint32_t tag = (uint32_t)symbol->raw->start;
        if (!*name || symtab->names.count + sizeof tag + size >= NOT_STORED)
            return;
        memcpy(array_extend(HEAP_SYMBOLS, &symtab->names, sizeof tag), &tag, sizeof tag);
        symbol->name = (uint32_t)symtab->names.count;
        memcpy(array_extend(HEAP_SYMBOLS, &symtab->names, size), name, size);
    }
    *array_push(HEAP_SYMBOLS, &symtab->symbols) =
        (struct symbol){sweep->at, (uint32_t)MIN(end - sweep->at, UINT32_MAX), symbol->name};
}

static void sweep_to(struct sweep *sweep, uint64_t limit)
{
    while (sweep->open.count && sweep->at < limit) {
        struct open_symbol *top = &sweep->open.items[sweep->open.count - 1];
        uint64_t end = MIN(top->raw->end, limit);
        if (end > sweep->at) {
            emit(sweep, top, end);
            sweep->at = end;
        }
        sweep->open.count -= top->raw->end <= limit;
    }
    sweep->at = limit;
}

struct symtab builder_finish(struct symtab_builder *builder)
{
    sort_symbols(builder);
    struct sweep sweep = {.builder = builder};
    array_for_each(const struct raw_symbol, raw, &builder->symbols) {
        sweep_to(&sweep, raw->start);
        *array_push(HEAP_SYMBOLS, &sweep.open) = (struct open_symbol){raw, NOT_STORED};
    }
    sweep_to(&sweep, UINT64_MAX);

    array_free(HEAP_SYMBOLS, &sweep.open);
    array_free(HEAP_SYMBOLS, &builder->text);
    array_free(HEAP_SYMBOLS, &builder->symbols);
    array_shrink(HEAP_SYMBOLS, &sweep.symtab.symbols);
    array_shrink(HEAP_SYMBOLS, &sweep.symtab.names);
    return sweep.symtab;
}
