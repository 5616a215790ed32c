#include "profile/namer.h"

#include "symbols/demangle.h"
#include "symbols/tail_calls.h"

#include <inttypes.h>
#include <sys/stat.h>

enum {
    BINARIES_KEPT = 100
};

static const struct amount_type amount_types[] = {
    {"alloc_objects", "count"}, {"alloc_space", "bytes"},  {"inuse_objects", "count"},
    {"inuse_space", "bytes"},   {"exit_objects", "count"}, {"exit_space", "bytes"},
    {"mapped_space", "bytes"}};

struct known_file {
    struct path path;
    struct stat status;
    struct build_id id;
};

/* What one return address stands for. */
struct site {
    uint64_t address;
    uint32_t first, count; /* in `frames`, outermost first */
    const struct module *module;
    bool is_named, is_allocator;
};

/* What lies between a return address and the next function on the stack. */
struct gap {
    uint64_t address, callee; /* the second is a name, or 0 for the allocator */
    bool is_known, is_exact;
    uint64_t tail_call; /* or 0 */
};

struct naming {
    struct namer *namer;
    const struct raw_profile *raw;
    const char *root;
    struct named_profile named;
    struct table sites, gaps;
    ARRAY(uint32_t) frames;
};

void namer_free(struct namer *namer)
{
    symbolizer_free(&namer->symbolizer);
    array_for_each(struct known_file *, file, &namer->files)
        heap_free(HEAP_SYMBOLS, *file, sizeof **file);
    array_free(HEAP_SYMBOLS, &namer->files);
}

void named_profile_free(struct named_profile *named)
{
    call_tree_free(&named->tree);
    call_tree_free(&named->data);
    array_free(HEAP_ANALYSIS, &named->leaves);
    words_free(&named->unnamed);
    words_free(&named->symbols);
}

static uint64_t nanoseconds(struct timespec time)
{
    return (uint64_t)time.tv_sec * 1000000000 + (uint64_t)time.tv_nsec;
}

static struct image describe(const void *namer, uint32_t number)
{
    const struct known_file *file = ((const struct namer *)namer)->files.items[number];
    return (struct image){IMAGE_FILE, file->path.text, .id = file->id};
}

static uint32_t know_file(struct namer *namer, const char *path, const struct stat *now)
{
    for (uint32_t number = 0; number < namer->files.count; number++) {
        const struct stat *then = &namer->files.items[number]->status;
        if (then->st_dev == now->st_dev && then->st_ino == now->st_ino &&
            nanoseconds(then->st_ctim) == nanoseconds(now->st_ctim))
            return number;
    }
    struct known_file *file = heap_new(HEAP_SYMBOLS, struct known_file);
    *file =
        (struct known_file){path_of("%s", path), *now,
                            sources_file_build_id(namer->symbolizer.options, path, &(uint64_t){0})};
    *array_push(HEAP_SYMBOLS, &namer->files) = file;
    return (uint32_t)namer->files.count - 1;
}

/* NO_IMAGE unless the file is still the one that was loaded. */
static uint32_t image_of(struct namer *namer, const struct module *module)
{
    struct stat now;
    if (!module || *module->path != '/' || stat(module->path, &now) != 0)
        return NO_IMAGE;
    uint32_t image = know_file(namer, module->path, &now);
    bool is_same = module->id.size ? build_id_equal(&module->id, &namer->files.items[image]->id)
                                   : module->inode == now.st_ino &&
                                         (!module->changed_ns ||
                                          module->changed_ns == nanoseconds(now.st_mtim));
    return is_same && symbolizer_binary(&namer->symbolizer, image)->segments.count ? image
                                                                                   : NO_IMAGE;
}

static uint32_t add_file(struct naming *naming, const struct source_place *place)
{
    if (!place->file)
        return 0;
    struct path file = source_place_path(place);
    size_t skipped =
        naming->root && starts_with(file.text, naming->root) ? strlen(naming->root) + 1 : 0;
    return names_add(&naming->named.tree.names, file.text + MIN(skipped, strlen(file.text)));
}

static bool is_allocator(const char *module, const char *function)
{
    static const char *const libraries[] = {"libtcmalloc", "libjemalloc", "probe.so"};
    /* mapbench's worker has these itself. */
    static const char *const functions[] = {"malloc", "calloc", "realloc", "operator new",
                                            "operator new[]"};
    bool found = false;
    for (size_t i = 0; i < LENGTH(libraries); i++)
        found |= starts_with(module, libraries[i]);
    for (size_t i = 0; i < LENGTH(functions); i++)
        found |= same_text(module, "mapbench") && same_text(function, functions[i]);
    return found;
}

static uint64_t file_offset(const struct naming *naming, const struct module *module,
                            uint32_t image, uint64_t distance)
{
    if (!module || image == NO_IMAGE)
        return NO_ADDRESS;
    const struct binary *binary = symbolizer_binary(&naming->namer->symbolizer, image);
    return module->addressing == BY_FILE_OFFSET    ? distance
           : module->addressing == BY_LINK_ADDRESS ? binary_file_offset(binary, distance)
                                                   : binary_offset_at(binary, distance);
}

static void resolve(struct naming *naming, struct site *site)
{
    struct call_tree *tree = &naming->named.tree;
    struct symbolizer *symbolizer = &naming->namer->symbolizer;
    uint32_t image = image_of(naming->namer, site->module);
    const char *module = site->module ? base_name(site->module->path) : "[unknown]";
    /* The call is the instruction before the return address. */
    uint64_t offset = site->address - 1 - (site->module ? site->module->start : 0);
    struct source_place places[INLINE_DEPTH_MAX] = {0};
    uint64_t in_file = file_offset(naming, site->module, image, offset);
    site->count = (uint32_t)symbolizer_places(symbolizer, image, in_file, places);
    site->is_named = places[0].function;
    site->first = (uint32_t)naming->frames.count;
    for (size_t i = 0; i < site->count; i++) {
        struct path function =
            places[i].function ? plain_function_name(places[i].function)
            : same_text(module, GENERATED_CODE)
                ? path_of(GENERATED_CODE)
                : path_of("%s+0x%" PRIx64, module, in_file == NO_ADDRESS ? offset : in_file);
        site->is_allocator |= i == 0 && is_allocator(module, function.text);
        struct frame frame = {.function = names_add(&tree->names, function.text),
                              .line = places[i].line & LINE_MAX_VALUE,
                              .kind = i ? FRAME_INLINED : FRAME_FUNCTION};
        frame.module = names_add(&tree->names, module);
        frame.file = add_file(naming, &places[i]);
        *array_push(HEAP_ANALYSIS, &naming->frames) = call_tree_add_frame(tree, frame);
    }
}

static void adopt(struct naming *naming, struct site *site, const struct runtime_frame *named)
{
    struct call_tree *tree = &naming->named.tree;
    struct frame frame = {.function = names_add(&tree->names, named->function),
                          .line = named->line & LINE_MAX_VALUE,
                          .kind = named->kind};
    frame.module = names_add(&tree->names, named->runtime);
    frame.file =
        add_file(naming, &(struct source_place){.file = *named->file ? named->file : NULL});
    site->first = (uint32_t)naming->frames.count;
    site->count = 1;
    site->is_named = true;
    *array_push(HEAP_ANALYSIS, &naming->frames) = call_tree_add_frame(tree, frame);
}

static const struct module *module_at(const struct naming *naming, uint64_t address)
{
    const struct module *found = NULL;
    array_for_each(const struct module, module, &naming->raw->modules) {
        if (address > module->start && address <= module->end)
            found = module;
    }
    return found;
}

static struct site site_at(struct naming *naming, uint64_t address)
{
    struct site *site = table_put(&naming->sites, &address);
    const struct runtime_frame *named =
        site->count ? NULL : runtime_frames_find(naming->namer->runtime_frames, address);
    if (named) {
        adopt(naming, site, named);
    } else if (!site->count) {
        site->module = module_at(naming, address);
        resolve(naming, site);
    }
    return *site;
}

static void note_unnamed(struct naming *naming, const struct module *module)
{
    struct words *unnamed = &naming->named.unnamed;
    if (!module || *module->path == '[' || words_contain(unnamed, module->path))
        return;
    uint32_t image = image_of(naming->namer, module);
    const struct build_id *id = image == NO_IMAGE ? NULL : &naming->namer->files.items[image]->id;
    words_add(unnamed, module->path);
    if (!id)
        words_add(unnamed, "it was changed or removed while it ran");
    else if (!id->size)
        words_add(unnamed, "it is stripped; build it with -g");
    else
        words_format(unnamed,
                     "it is stripped; build it with -g, install its -dbgsym or -debuginfo package, "
                     "or set DEBUGINFOD_URLS to a server that has build-id %s",
                     build_id_format(id).hex);
}

static const struct frame *outermost_frame(const struct naming *naming, struct site site)
{
    return table_at(&naming->named.tree.frames, naming->frames.items[site.first]);
}

static uint32_t descend(struct naming *naming, uint32_t node, struct site site)
{
    for (uint32_t frame = site.first; frame < site.first + site.count; frame++)
        node = call_tree_add_node(&naming->named.tree, node, naming->frames.items[frame]);
    return node;
}

/* An address just past the jump, or 0. */
static uint64_t find_tail_call(const struct naming *naming, struct site caller, const char *callee,
                               bool *is_exact)
{
    struct namer *namer = naming->namer;
    uint32_t image = image_of(namer, caller.module);
    if (!caller.module || image == NO_IMAGE)
        return 0;
    const struct binary *binary = symbolizer_binary(&namer->symbolizer, image);
    uint64_t offset =
        file_offset(naming, caller.module, image, caller.address - caller.module->start);
    uint64_t jump = offset == NO_ADDRESS
                        ? 0
                        : tail_call_find(&binary->code, symbolizer_table(&namer->symbolizer, image),
                                         offset, callee, is_exact);
    return jump ? caller.address + jump - offset : 0;
}

/* The page profiler's frames end where a page was touched, not in a call. */
static bool is_of_fault(const struct module *module)
{
    return module && module->addressing == BY_FILE_OFFSET;
}

/* Puts back a function that left no frame. `callee` is NULL for the allocator. */
static uint32_t descend_tail_call(struct naming *naming, uint32_t node, struct site caller,
                                  const struct site *callee)
{
    struct call_tree *tree = &naming->named.tree;
    if (callee ? !callee->is_named || !callee->module : is_of_fault(caller.module))
        return node;
    uint32_t name = callee ? outermost_frame(naming, *callee)->function : 0;
    struct gap *gap = table_put(&naming->gaps, &(struct gap){caller.address, .callee = name});
    if (!gap->is_known)
        gap->tail_call = find_tail_call(
            naming, caller, callee ? names_text(&tree->names, name) : NULL, &gap->is_exact);
    gap->is_known = true;
    if (!gap->tail_call)
        return node;
    struct site missing = site_at(naming, gap->tail_call);
    if (missing.is_allocator || gap->is_exact)
        return missing.is_allocator ? node : descend(naming, node, missing);
    struct frame frame = *outermost_frame(naming, missing);
    frame.line = 0;
    return call_tree_add_node(tree, node, call_tree_add_frame(tree, frame));
}

static uint32_t descend_label(struct call_tree *tree, uint32_t node, const char *label)
{
    struct frame frame = {.function = names_add(&tree->names, label)};
    return call_tree_add_node(tree, node, call_tree_add_frame(tree, frame));
}

static void add_stack(struct naming *naming, const struct raw_stack *stack, uint64_t total)
{
    struct call_tree *tree = &naming->named.tree;
    const uint64_t *addresses = naming->raw->addresses.items;
    size_t first = stack->first, end = first + stack->depth;
    while (first + 1 < end && site_at(naming, addresses[first]).is_allocator)
        first++;
    uint32_t node = stack->heading ? descend_label(tree, NO_NODE, stack->heading) : NO_NODE;
    if (stack->root || first == end)
        node = descend_label(tree, node, stack->root ? stack->root : "(no stack)");
    for (size_t i = end; i-- > first;) {
        struct site site = site_at(naming, addresses[i]);
        struct site next = i > first ? site_at(naming, addresses[i - 1]) : site;
        node =
            descend_tail_call(naming, descend(naming, node, site), site, i > first ? &next : NULL);
        if (i == first && !site.is_named && stack->amounts[INUSE_SPACE] > total / 100)
            note_unnamed(naming, site.module);
    }
    *array_push(HEAP_ANALYSIS, &naming->named.leaves) = node;
    const uint64_t *amounts = &stack->amounts[naming->raw->types ? INUSE_SPACE : 0];
    for (size_t type = 0; type < tree->type_count; type++)
        call_tree_amounts(tree, node)[type] += amounts[type];
}

/* That script takes "malloc" and its like for the allocator, and hides them. */
static void list_symbols(struct naming *naming)
{
    const struct call_tree *tree = &naming->named.tree;
    for (size_t i = 0; i < naming->sites.count; i++) {
        const struct site *site = table_at(&naming->sites, i);
        struct path names = {""};
        for (uint32_t at = site->first; at < site->first + site->count; at++) {
            const struct frame *frame = table_at(&tree->frames, naming->frames.items[at]);
            names = path_of("%s%s%s", names.text, *names.text ? "--" : "",
                            names_text(&tree->names, frame->function));
        }
        for (uint64_t before = 0; before < 2; before++) /* it looks up callers one byte earlier */
            words_format(&naming->named.symbols, "0x%016" PRIx64 " %s", site->address - before,
                         site->is_allocator ? "malloc" : names.text);
    }
}

static void name_data(struct naming *naming)
{
    struct call_tree *data = &naming->named.data;
    *data = call_tree_new(page_amounts, 1, 0);
    array_for_each(const struct placed_bytes, placed, &naming->raw->places) {
        const struct module *module = module_at(naming, placed->place);
        uint32_t image = image_of(naming->namer, module);
        const char *symbol = !module || image == NO_IMAGE
                                 ? NULL
                                 : symbolizer_name(&naming->namer->symbolizer, image,
                                                   placed->place - 1 - module->start);
        struct path name =
            path_of("%.1000s in %s", symbol ? plain_function_name(symbol).text : "(no symbol)",
                    module ? base_name(module->path) : "[unknown]");
        struct frame frame = {.function = names_add(&data->names, name.text)};
        uint32_t node = call_tree_add_node(data, NO_NODE, call_tree_add_frame(data, frame));
        call_tree_amounts(data, node)[0] += placed->bytes;
    }
}

static struct call_tree new_tree(const struct raw_profile *raw)
{
    return raw->types ? call_tree_new(raw->types, raw->amount_count, 0)
                      : call_tree_new(amount_types, raw->amount_count, INUSE_SPACE);
}

static bool is_empty(const struct raw_stack *stack)
{
    for (size_t i = 0; i < HEAP_AMOUNTS; i++)
        if (stack->amounts[i])
            return false;
    return true;
}

struct named_profile namer_name(struct namer *namer, const struct raw_profile *raw,
                                const char *root)
{
    if (namer->files.count > BINARIES_KEPT)
        namer_free(namer); /* each holds descriptors */
    static const struct symbol_options on_this_machine;
    namer->symbolizer.options = &on_this_machine;
    namer->symbolizer.describe = describe;
    namer->symbolizer.owner = namer;
    struct naming naming = {namer,
                            raw,
                            root,
                            {.tree = new_tree(raw), .is_of_pages = raw->is_of_pages},
                            TABLE_OF(HEAP_ANALYSIS, struct site, first),
                            TABLE_OF(HEAP_ANALYSIS, struct gap, is_known),
                            {0}};
    uint64_t total = raw_profile_total(raw);
    naming.named.tree.program = names_add(&naming.named.tree.names, base_name(raw->program));
    array_for_each(const struct raw_stack, stack, &raw->stacks) {
        if (!is_empty(stack))
            add_stack(&naming, stack, total);
    }
    array_for_each(const struct module, module, &raw->modules) {
        uint32_t image = same_text(module->path, raw->program) ? image_of(namer, module) : NO_IMAGE;
        naming.named.is_program_stripped |=
            image != NO_IMAGE && binary_is_stripped(symbolizer_binary(&namer->symbolizer, image));
    }
    name_data(&naming);
    if (!raw->types && raw->amount_count < HEAP_AMOUNTS)
        list_symbols(&naming);
    table_free(&naming.sites);
    table_free(&naming.gaps);
    array_free(HEAP_ANALYSIS, &naming.frames);
    return naming.named;
}

struct source_lines *namer_lines_at(struct namer *namer, const struct raw_profile *raw,
                                    uint64_t frame, uint64_t *link_address)
{
    const struct naming naming = {namer, raw};
    const struct module *module = module_at(&naming, frame);
    uint32_t image = image_of(namer, module);
    if (!module || image == NO_IMAGE)
        return NULL;
    struct binary *binary = symbolizer_binary(&namer->symbolizer, image);
    *link_address =
        binary_link_address(binary, file_offset(&naming, module, image, frame - 1 - module->start));
    return *link_address == NO_ADDRESS ? NULL : binary_lines(binary);
}
