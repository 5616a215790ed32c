#include "symbols/symbolizer.h"

#include "base/background.h"
#include "base/text.h"
#include "symbols/demangle.h"

#include <stdatomic.h>

struct cached_image {
    enum image_kind kind;
    bool has_symtab;
    struct symtab symtab;
    struct binary *binary;
};

void symbolizer_free(struct symbolizer *symbolizer)
{
    array_for_each(struct cached_image *, cached, &symbolizer->images) {
        if (!*cached)
            continue;
        symtab_free(&(*cached)->symtab);
        binary_close((*cached)->binary);
        heap_free(HEAP_SYMBOLS, *cached, sizeof **cached);
    }
    array_free(HEAP_SYMBOLS, &symbolizer->images);
    symtab_free(&symbolizer->kallsyms);
    symbolizer->has_kallsyms = false;
}

static struct image describe(const struct symbolizer *symbolizer, uint32_t number)
{
    return symbolizer->options->disabled ? (struct image){IMAGE_NAMELESS}
                                         : symbolizer->describe(symbolizer->owner, number);
}

static struct cached_image *cached_image(struct symbolizer *symbolizer, uint32_t number)
{
    while (symbolizer->images.count <= number)
        *array_push(HEAP_SYMBOLS, &symbolizer->images) = NULL;
    struct cached_image **cached = &symbolizer->images.items[number];
    if (!*cached) {
        *cached = heap_new(HEAP_SYMBOLS, struct cached_image);
        (*cached)->kind = describe(symbolizer, number).kind;
    }
    return *cached;
}

static void note_mismatch(struct symbolizer *symbolizer, const struct image *image,
                          const struct loaded *loaded)
{
    struct mismatches *mismatches = &symbolizer->mismatches;
    if (loaded->mismatched && !mismatches->count++)
        text_format(mismatches->example, sizeof mismatches->example, "%s",
                    image_is_in_kallsyms(image) ? "[kernel.kallsyms]" : image->path);
}

struct loaded symbolizer_load(struct symbolizer *symbolizer, uint32_t image)
{
    struct image described = describe(symbolizer, image);
    enum heap_kind before = heap_set_library_kind(HEAP_SYMBOLS);
    struct loaded loaded = sources_load(symbolizer->options, &described, NULL);
    heap_set_library_kind(before);
    note_mismatch(symbolizer, &described, &loaded);
    return loaded;
}

const struct symtab *symbolizer_table(struct symbolizer *symbolizer, uint32_t image)
{
    struct cached_image *cached = cached_image(symbolizer, image);
    bool is_kernel = cached->kind == IMAGE_KERNEL || cached->kind == IMAGE_MODULE;
    bool *is_loaded = is_kernel ? &symbolizer->has_kallsyms : &cached->has_symtab;
    struct symtab *symtab = is_kernel ? &symbolizer->kallsyms : &cached->symtab;
    if (!*is_loaded)
        *symtab = symbolizer_load(symbolizer, image).symtab;
    *is_loaded = true;
    return symtab;
}

struct binary *symbolizer_binary(struct symbolizer *symbolizer, uint32_t image)
{
    struct cached_image *cached = cached_image(symbolizer, image);
    if (!cached->binary) {
        struct image described = describe(symbolizer, image);
        cached->binary = binary_open(symbolizer->options, &described);
    }
    return cached->binary;
}

static const char *name_of(struct symbolizer *symbolizer, const struct symtab *symtab,
                           const struct symbol *symbol, const struct image *image)
{
    if (image->kind == IMAGE_FUNCTION)
        return image->path;
    if (!symbol)
        return NULL;
    if (!image_is_in_kallsyms(image))
        return symtab_name(symtab, symbol);
    return kallsyms_name(symtab, symbol, image->kind == IMAGE_MODULE ? image->short_name : NULL,
                         symbolizer->name);
}

const char *symbolizer_name(struct symbolizer *symbolizer, uint32_t image, uint64_t offset)
{
    if (image == NO_IMAGE || symbolizer->options->disabled)
        return NULL;
    const struct symtab *symtab = symbolizer_table(symbolizer, image);
    const struct symbol *symbol = symtab_find(symtab, offset);
    if (symbolizer->images.items[image]->kind == IMAGE_FILE)
        return symbol ? symtab_name(symtab, symbol) : NULL;
    struct image described = describe(symbolizer, image);
    return name_of(symbolizer, symtab, symbol, &described);
}

size_t symbolizer_places(struct symbolizer *symbolizer, uint32_t image, uint64_t offset,
                         struct source_place places[INLINE_DEPTH_MAX])
{
    places[0] = (struct source_place){0};
    size_t count = image == NO_IMAGE
                       ? 0
                       : binary_find_lines(symbolizer_binary(symbolizer, image), offset, places);
    const char *name = symbolizer_name(symbolizer, image, offset);
    if (name)
        places[0].function = name;
    return MAX(count, 1);
}

/* Lookups are grouped by the table that serves them: none, the kernel's, or an image's own. */
enum {
    NO_TABLE,
    KERNEL_TABLE,
    FIRST_OWN_TABLE
};

/* The items of one table. */
struct part {
    struct lookups lookups;
    struct image image;
    struct loaded loaded;
};

/* Two threads take parts from it. The kernel's, which can take as long as all others, is first. */
struct work {
    const struct symbolizer *symbolizer;
    const struct lookups *lookups;
    ARRAY(uint32_t) tables; /* by image */
    ARRAY(struct part) parts;
    atomic_size_t taken;
};

static void *item_at(const struct lookups *lookups, size_t position)
{
    return (char *)lookups->items + position * lookups->item_size;
}

static uint32_t image_at(const struct lookups *lookups, size_t position)
{
    return lookups->image_of(item_at(lookups, position), lookups->context);
}

static size_t table_of(const void *item, void *context)
{
    const struct work *work = context;
    uint32_t image = work->lookups->image_of(item, work->lookups->context);
    return image == NO_IMAGE ? NO_TABLE : work->tables.items[image];
}

static void add_part(struct work *work, size_t first, size_t end)
{
    struct part part = {*work->lookups, describe(work->symbolizer, image_at(work->lookups, first))};
    part.lookups.items = item_at(work->lookups, first);
    part.lookups.count = end - first;
    /* The kernel's own symbols can come from another boot; a module's cannot. */
    for (size_t i = 1; part.image.kind == IMAGE_KERNEL && i < part.lookups.count; i++)
        if (image_at(&part.lookups, i) != image_at(&part.lookups, i - 1))
            part.image = describe(work->symbolizer, image_at(&part.lookups, i));
    *array_push(HEAP_ANALYSIS, &work->parts) = part;
}

static void divide(struct work *work)
{
    const struct lookups *lookups = work->lookups;
    for (uint32_t number = 0; number < lookups->images; number++) {
        struct image image = describe(work->symbolizer, number);
        *array_push(HEAP_ANALYSIS, &work->tables) =
            image_is_in_kallsyms(&image) ? KERNEL_TABLE : FIRST_OWN_TABLE + number;
    }
    size_t tables = FIRST_OWN_TABLE + lookups->images;
    size_t *ends = heap_alloc(HEAP_ANALYSIS, 2 * tables * sizeof *ends);
    sort_into_buckets(lookups->items, lookups->count, lookups->item_size, ends, tables, table_of,
                      work);
    for (size_t table = KERNEL_TABLE; table < tables; table++)
        if (ends[table] > ends[table - 1])
            add_part(work, ends[table - 1], ends[table]);
    heap_free(HEAP_ANALYSIS, ends, 2 * tables * sizeof *ends);
    array_free(HEAP_ANALYSIS, &work->tables);
}

static void load_parts(void *context)
{
    struct work *work = context;
    for (size_t next; (next = work->taken++) < work->parts.count;) {
        struct part *part = &work->parts.items[next];
        const struct lookups *lookups = &part->lookups;
        sort_by_key(lookups->items, lookups->count, lookups->item_size, NULL);
        part->loaded =
            sources_load(work->symbolizer->options, &part->image,
                         &(struct keys){lookups->items, lookups->count, lookups->item_size});
    }
}

static void name_part(struct symbolizer *symbolizer, struct part *part)
{
    const struct lookups *lookups = &part->lookups;
    const struct symtab *symtab = &part->loaded.symtab;
    const struct symbol *symbol = symtab->symbols.items,
                        *end = symbol ? symbol + symtab->symbols.count : NULL, *previous = NULL;
    const char *name = NULL;
    uint32_t id = 0, previous_image = NO_IMAGE;
    note_mismatch(symbolizer, &part->image, &part->loaded);
    for (size_t i = 0; i < lookups->count; i++) {
        void *item = item_at(lookups, i);
        uint64_t offset = *(const uint64_t *)item;
        while (symbol != end && symbol->start + symbol->size <= offset)
            symbol++;
        const struct symbol *found = symbol != end && symbol->start <= offset ? symbol : NULL;
        uint32_t image = image_at(lookups, i);
        if (image != previous_image)
            part->image = describe(symbolizer, image);
        if (found != previous || image != previous_image) {
            struct demangled buffer;
            name = name_of(symbolizer, symtab, found, &part->image);
            id = name ? names_add(lookups->names, demangle(name, &buffer)) : 0;
            previous = found;
            previous_image = image;
        }
        if (name)
            lookups->found(item, id, found ? symtab_tag(symtab, found) : 0, lookups->context);
    }
    symtab_free(&part->loaded.symtab);
}

void symbolizer_name_all(struct symbolizer *symbolizer, struct lookups *lookups)
{
    if (symbolizer->options->disabled || !lookups->count)
        return;
    struct work work = {symbolizer, .lookups = lookups};
    struct background helper = {0};
    divide(&work);
    background_start(&helper, load_parts, &work);
    load_parts(&work);
    background_free(&helper);
    array_for_each(struct part, part, &work.parts)
        name_part(symbolizer, part);
    array_free(HEAP_ANALYSIS, &work.parts);
}
