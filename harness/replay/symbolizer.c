#include "replay/symbolizer.h"

#include "base/background.h"
#include "symbols/demangle.h"

#include <stdatomic.h>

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
                          const struct keys *wanted)
{
    const struct symbol_options *options = symbolizer->options;
    const struct kernel *kernel = replay_kernel(symbolizer->replay);
    const struct dso *image = kernel->image.dso;
    struct recorded_kernel recorded = {
        .id = image ? image->build_id : (struct build_id){0},
        .release = replay_header(symbolizer->replay)->kernel_release,
        .reference = {kernel->reference_name, kernel->reference_address},
        .without_modules = wanted && dso->kind == DSO_KERNEL,
    };
    switch (dso->kind) {
    case DSO_FILE:
        return sources_load_file(options, dso->path, dso->build_id, wanted);
    case DSO_VDSO:
        return sources_load_vdso(options, dso->build_id, dso_is_32_bit_vdso(dso), &recorded,
                                 wanted);
    case DSO_JIT:
        return sources_load_jit(options, dso->path, wanted);
    case DSO_KERNEL:
    case DSO_MODULE:
        return sources_load_kernel(options, &recorded, wanted);
    default:
        return (struct loaded){0};
    }
}

static struct symtab take_table(struct symbolizer *symbolizer, const struct dso *dso,
                                struct loaded loaded)
{
    struct mismatches *mismatches = &symbolizer->mismatches;
    if (loaded.mismatched && !mismatches->count++)
        text_format(mismatches->example, sizeof mismatches->example, "%s",
                    dso_is_in_kallsyms(dso) ? KERNEL_NAME : dso->path);
    return loaded.symtab;
}

struct symtab symbolizer_load(struct symbolizer *symbolizer, const struct dso *dso,
                              struct file_sizes *file)
{
    if (symbolizer->options->disabled)
        return (struct symtab){0};
    enum heap_kind before = heap_set_library_kind(HEAP_SYMBOLS);
    struct loaded loaded = load(symbolizer, dso, NULL);
    *file = loaded.file;
    heap_set_library_kind(before);
    return take_table(symbolizer, dso, loaded);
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
        *table = (struct cached_symtab){
            true, symbolizer_load(symbolizer, location.dso, &(struct file_sizes){0})};
    return name_of(symbolizer, &table->symtab, symtab_find(&table->symtab, location.offset),
                   location.dso);
}

static void *item_at(const struct lookups *lookups, size_t position)
{
    return (char *)lookups->items + position * lookups->item_size;
}

static uint64_t offset_of(const void *item)
{
    return *(const uint64_t *)item;
}

static size_t source_of(const void *item, void *context)
{
    const struct lookups *lookups = context;
    return symbolizer_source(lookups->dso_of(item, lookups->context));
}

/* The items of one source. */
struct part {
    struct lookups lookups;
    const struct dso *dso;
    struct loaded loaded;
};

/* Two threads take parts from it. The kernel's, which can take as long as all others, is first. */
struct work {
    const struct symbolizer *symbolizer;
    ARRAY(struct part) parts;
    atomic_size_t taken;
};

static void load_parts(void *context)
{
    struct work *work = context;
    for (size_t next; (next = work->taken++) < work->parts.count;) {
        struct part *part = &work->parts.items[next];
        const struct lookups *lookups = &part->lookups;
        sort_by_key(lookups->items, lookups->count, lookups->item_size, NULL);
        part->loaded = load(work->symbolizer, part->dso,
                            &(struct keys){lookups->items, lookups->count, lookups->item_size});
    }
}

static void name_part(struct symbolizer *symbolizer, const struct part *part)
{
    const struct lookups *lookups = &part->lookups;
    struct symtab symtab = take_table(symbolizer, part->dso, part->loaded);
    const struct symbol *symbol = symtab.symbols.items,
                        *end = symbol ? symbol + symtab.symbols.count : NULL;
    const struct symbol *previous = NULL;
    const struct dso *previous_dso = NULL;
    const char *name = NULL;
    uint32_t id = 0;
    for (size_t i = 0; i < lookups->count; i++) {
        void *item = item_at(lookups, i);
        while (symbol != end && symbol->start + symbol->size <= offset_of(item))
            symbol++;
        const struct symbol *found =
            symbol != end && symbol->start <= offset_of(item) ? symbol : NULL;
        const struct dso *dso = lookups->dso_of(item, lookups->context);
        if (found != previous || dso != previous_dso) {
            struct demangled buffer;
            name = name_of(symbolizer, &symtab, found, dso);
            id = name ? names_add(lookups->names, demangle(name, &buffer)) : 0;
            previous = found;
            previous_dso = dso;
        }
        if (name)
            lookups->found(item, id, found ? symtab_tag(&symtab, found) : 0, lookups->context);
    }
    symtab_free(&symtab);
}

void symbolizer_name_all(struct symbolizer *symbolizer, struct lookups *lookups)
{
    if (symbolizer->options->disabled || !lookups->count)
        return;
    size_t sources = FIRST_OWN_SOURCE + replay_count_dsos(symbolizer->replay);
    size_t *ends = heap_alloc(HEAP_ANALYSIS, 2 * sources * sizeof *ends);
    sort_into_buckets(lookups->items, lookups->count, lookups->item_size, ends, sources, source_of,
                      lookups);

    struct work work = {.symbolizer = symbolizer};
    for (size_t source = KERNEL_SOURCE; source < sources; source++) {
        struct part part = {.lookups = *lookups};
        part.lookups.items = item_at(lookups, ends[source - 1]);
        part.lookups.count = ends[source] - ends[source - 1];
        if (!part.lookups.count)
            continue;
        part.dso = lookups->dso_of(part.lookups.items, lookups->context);
        for (size_t i = 1; part.dso->kind == DSO_KERNEL && i < part.lookups.count; i++)
            part.dso =
                lookups->dso_of(item_at(&part.lookups, i), lookups->context); /* a module, if any */
        *array_push(HEAP_ANALYSIS, &work.parts) = part;
    }
    heap_free(HEAP_ANALYSIS, ends, 2 * sources * sizeof *ends);

    struct background helper = {0};
    background_start(&helper, load_parts, &work);
    load_parts(&work);
    background_free(&helper);
    array_for_each(const struct part, part, &work.parts)
        name_part(symbolizer, part);
    array_free(HEAP_ANALYSIS, &work.parts);
}
