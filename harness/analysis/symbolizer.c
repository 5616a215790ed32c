#include "analysis/symbolizer.h"

#include "base/sort.h"
#include "symbols/demangle.h"

enum {
    NO_SOURCE,
    KERNEL_SOURCE,
    FIRST_OWN_SOURCE
};

void symbolizer_init(struct symbolizer *symbolizer, const struct symbol_options *options,
                     const struct replay *replay)
{
    *symbolizer = (struct symbolizer){.options = options, .replay = replay};
}

void symbolizer_free(struct symbolizer *symbolizer)
{
    array_for_each(struct cached_symtab, table, &symbolizer->tables)
        symtab_free(&table->symtab);
    array_free(HEAP_SYMBOLS, &symbolizer->tables);
}

size_t symbolizer_source(const struct dso *dso)
{
    if (!dso)
        return NO_SOURCE;
    return dso_is_in_kallsyms(dso) ? KERNEL_SOURCE : FIRST_OWN_SOURCE + dso->index;
}

static struct loaded load(const struct symbolizer *symbolizer, const struct dso *dso,
                          const struct wanted *wanted)
{
    const struct symbol_options *options = symbolizer->options;
    const struct kernel *kernel = &symbolizer->replay->machine.kernel;
    switch (dso->kind) {
    case DSO_FILE:
        return sources_load_file(options, dso->path, dso->build_id, wanted);
    case DSO_VDSO:
        return sources_load_vdso(options, dso->build_id, wanted);
    case DSO_JIT:
        return sources_load_jit(options, dso->path, wanted);
    case DSO_KERNEL:
    case DSO_MODULE:
        return sources_load_kernel(
            options,
            &(struct recorded_kernel){
                .id = kernel->image.dso ? kernel->image.dso->build_id : (struct build_id){0},
                .release = reader_header(symbolizer->replay->reader)->kernel_release,
                .reference = {kernel->reference_name, kernel->reference_address},
            },
            wanted);
    default:
        return (struct loaded){0};
    }
}

struct symtab symbolizer_load(struct symbolizer *symbolizer, const struct dso *dso,
                              const struct wanted *wanted)
{
    if (symbolizer->options->disabled)
        return (struct symtab){0};
    enum heap_kind before = heap_set_library_kind(HEAP_SYMBOLS);
    struct loaded loaded = load(symbolizer, dso, wanted);
    heap_set_library_kind(before);

    struct mismatches *mismatches = &symbolizer->mismatches;
    if (loaded.mismatched && !mismatches->count++)
        text_format(mismatches->example, sizeof mismatches->example, "%s",
                    dso_is_in_kallsyms(dso) ? KERNEL_NAME : dso->path);
    return loaded.symtab;
}

static const char *name_of(struct symbolizer *symbolizer, const struct symtab *symtab,
                           const struct symbol *symbol, const struct dso *dso)
{
    if (dso->kind == DSO_KSYMBOL)
        return dso->path;
    if (!symbol)
        return NULL;
    if (!dso_is_in_kallsyms(dso))
        return symtab_name(symtab, symbol);
    return kallsyms_name(symtab, symbol, dso->kind == DSO_MODULE ? dso->short_name : NULL,
                         symbolizer->name);
}

const char *symbolizer_name(struct symbolizer *symbolizer, struct location location)
{
    if (!location.dso || symbolizer->options->disabled)
        return NULL;
    size_t source = symbolizer_source(location.dso);
    while (symbolizer->tables.count <= source)
        *array_push(HEAP_SYMBOLS, &symbolizer->tables) = (struct cached_symtab){0};
    struct cached_symtab *table = &symbolizer->tables.items[source];
    if (!table->loaded)
        *table = (struct cached_symtab){true, symbolizer_load(symbolizer, location.dso, NULL)};
    return name_of(symbolizer, &table->symtab, symtab_find(&table->symtab, location.offset),
                   location.dso);
}

static void *item_at(const struct batch *batch, size_t position)
{
    return (char *)batch->items + position * batch->item_size;
}

static uint64_t offset_of(const void *item)
{
    return *(const uint64_t *)item;
}

static size_t source_of(const struct batch *batch, const void *item)
{
    return symbolizer_source(batch->dso_of(item, batch->context));
}

static int by_source(const void *a, const void *b, void *batch)
{
    size_t x = source_of(batch, a), y = source_of(batch, b);
    return ORDER(x, y);
}

static int by_offset(const void *a, const void *b, void *context)
{
    (void)context;
    return ORDER(offset_of(a), offset_of(b));
}

static struct symtab load_for(struct symbolizer *symbolizer, const struct batch *items)
{
    size_t size = items->count * sizeof(uint64_t);
    uint64_t *addresses = heap_alloc(HEAP_ANALYSIS, size);
    for (size_t i = 0; i < items->count; i++)
        addresses[i] = offset_of(item_at(items, i));
    struct symtab symtab = symbolizer_load(symbolizer, items->dso_of(items->items, items->context),
                                           &(struct wanted){addresses, items->count});
    heap_free(HEAP_ANALYSIS, addresses, size);
    return symtab;
}

static void name_one_source(struct symbolizer *symbolizer, const struct batch *items)
{
    sort(items->items, items->count, items->item_size, by_offset, NULL);
    struct symtab symtab = load_for(symbolizer, items);

    struct demangled buffer;
    const struct symbol *previous = NULL;
    const struct dso *previous_dso = NULL;
    const char *name = NULL;
    for (size_t i = 0; i < items->count; i++) {
        void *item = item_at(items, i);
        const struct dso *dso = items->dso_of(item, items->context);
        const struct symbol *symbol = symtab_find(&symtab, offset_of(item));
        if (symbol != previous || dso != previous_dso) {
            name = name_of(symbolizer, &symtab, symbol, dso);
            name = name ? demangle(name, &buffer) : NULL;
            previous = symbol;
            previous_dso = dso;
        }
        if (name)
            items->found(item, name, symbol ? symtab_tag(&symtab, symbol) : 0, items->context);
    }
    symtab_free(&symtab);
}

void symbolizer_name_all(struct symbolizer *symbolizer, struct batch *batch)
{
    if (symbolizer->options->disabled)
        return;
    sort(batch->items, batch->count, batch->item_size, by_source, batch);
    for (size_t first = 0, end = 0; first < batch->count; first = end) {
        size_t source = source_of(batch, item_at(batch, first));
        while (end < batch->count && source_of(batch, item_at(batch, end)) == source)
            end++;
        struct batch part = *batch;
        part.items = item_at(batch, first);
        part.count = end - first;
        if (source != NO_SOURCE)
            name_one_source(symbolizer, &part);
    }
}
