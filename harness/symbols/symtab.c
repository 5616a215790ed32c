#include "symbols/symtab.h"

#include "base/sort.h"
#include "symbols/demangle.h"

enum {
    BLOCK_SIZE = 4 * SYMBOL_NAME_MAX,
    PAGE = 4096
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

char *builder_name_space(struct symtab_builder *builder, size_t size)
{
    if (size > builder->block_left) {
        char *block = heap_alloc(HEAP_SYMBOLS, BLOCK_SIZE);
        *array_push(HEAP_SYMBOLS, &builder->blocks) = block;
        builder->block_left = BLOCK_SIZE;
    }
    builder->block_left -= size;
    return builder->blocks.items[builder->blocks.count - 1] + builder->block_left;
}

void builder_add(struct symtab_builder *builder, uint64_t start, uint64_t size,
                 enum binding binding, const char *name)
{
    *array_push(HEAP_SYMBOLS, &builder->symbols) =
        (struct raw_symbol){start, add_saturating(start, size), name, builder->added++, binding};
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
            sort(symbols, builder->symbols.count, sizeof *symbols, by_start, NULL);
            return;
        }
    }
}

static bool is_better_alias(const struct raw_symbol *later, const struct raw_symbol *earlier)
{
    if ((later->end == later->start) != (earlier->end == earlier->start))
        return later->end != later->start;
    if (later->binding != earlier->binding)
        return later->binding < earlier->binding;
    if (same_text(later->name, earlier->name))
        return false;

    struct demangled buffers[2];
    const char *a = demangle(later->name, &buffers[0]), *b = demangle(earlier->name, &buffers[1]);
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
        else if (is_better_alias(&symbol, &symbols[kept - 1]))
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
    const struct wanted *wanted;
    ARRAY(struct open_symbol) open;
    uint64_t at;
};

static bool is_wanted(const struct wanted *wanted, uint64_t start, uint64_t end)
{
    if (!wanted)
        return true;
    size_t first = count_below(wanted->addresses, wanted->count, start);
    return first < wanted->count && wanted->addresses[first] < end;
}

static void emit(struct sweep *sweep, struct open_symbol *symbol, uint64_t end)
{
    struct symtab *symtab = &sweep->symtab;
    if (!is_wanted(sweep->wanted, sweep->at, end))
        return;
    if (symbol->name == NOT_STORED) {
        size_t size = strlen(symbol->raw->name) + 1;
        uint32_t tag = (uint32_t)symbol->raw->start;
        if (symtab->names.count + sizeof tag + size >= NOT_STORED)
            return;
        memcpy(array_extend(HEAP_SYMBOLS, &symtab->names, sizeof tag), &tag, sizeof tag);
        symbol->name = (uint32_t)symtab->names.count;
        memcpy(array_extend(HEAP_SYMBOLS, &symtab->names, size), symbol->raw->name, size);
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

struct symtab builder_finish(struct symtab_builder *builder, const struct wanted *wanted)
{
    sort_symbols(builder);
    struct sweep sweep = {.wanted = wanted};
    array_for_each(const struct raw_symbol, raw, &builder->symbols) {
        sweep_to(&sweep, raw->start);
        *array_push(HEAP_SYMBOLS, &sweep.open) = (struct open_symbol){raw, NOT_STORED};
    }
    sweep_to(&sweep, UINT64_MAX);

    array_free(HEAP_SYMBOLS, &sweep.open);
    array_for_each(char *, block, &builder->blocks)
        heap_free(HEAP_SYMBOLS, *block, BLOCK_SIZE);
    array_free(HEAP_SYMBOLS, &builder->blocks);
    array_free(HEAP_SYMBOLS, &builder->symbols);
    array_shrink(HEAP_SYMBOLS, &sweep.symtab.symbols);
    array_shrink(HEAP_SYMBOLS, &sweep.symtab.names);
    return sweep.symtab;
}
