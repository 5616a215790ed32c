#include "bench/plugin.h"

#include "base/file.h"
#include "base/heap.h"
#include "base/text.h"
#include "model/strategy.h"
#include "spaces/observed.h"
#include "symbols/elf_symbols.h"

#include <dlfcn.h>
#include <errno.h>
#include <malloc.h>

#define STATIC_BYTES_MAX (16 * KIB)
#define LOADING_BYTES_MAX (128 * KIB) /* the loader and libstdc++ take most of that */

struct plugin {
    struct storage_observer observer;
    char *path;
};

static const char *volatile running;
static enum heap_kind outer_kind;

const char *plugin_running(void)
{
    return running;
}

static void enter(const struct storage_observer *observer)
{
    running = ((const struct plugin *)observer)->path;
    outer_kind = heap_set_library_kind(HEAP_MAPS);
}

static void leave(const struct storage_observer *observer, enum operation operation)
{
    (void)observer, (void)operation;
    heap_set_library_kind(outer_kind);
    running = NULL;
}

static bool check_imports(const struct elf_file *file, struct error *error)
{
    static const char *const uncounted[] = {
        "mmap",    "mmap64",         "mremap",  "brk",       "sbrk",     "shmat",
        "syscall", "memfd_create",   "tmpfile", "tmpfile64", "mkstemp",  "mkstemp64",
        "dlsym",   "pthread_create", "mallocx", "tc_malloc", "mi_malloc"};
    struct elf_section table = elf_file_section_of_type(file, SHT_DYNSYM);
    struct elf_symbols symbols;
    elf_symbols_open(&symbols, file, &table);
    for (size_t i = 0; i < symbols.count; i++) {
        GElf_Sym symbol;
        char name[ELF_NAME_MAX];
        if (!elf_symbols_get(&symbols, i, &symbol) || symbol.st_shndx != SHN_UNDEF)
            continue;
        elf_symbols_name(&symbols, symbol.st_name, name);
        for (size_t j = 0; j < LENGTH(uncounted); j++)
            if (same_text(name, uncounted[j]))
                return fail_input(
                    error, "it calls %s, by which memory would go uncounted; use malloc or new",
                    uncounted[j]);
    }
    return true;
}

static bool check_file(const char *path, struct error *error)
{
    struct elf_file file;
    errno = 0;
    if (!elf_file_open(&file, path))
        return fail_input(error, "%s", errno ? strerror(errno) : "not a shared library");
    uint64_t writable = 0;
    GElf_Phdr segment;
    for (int i = 0; gelf_getphdr(file.elf, i, &segment); i++)
        if (segment.p_type == PT_TLS || (segment.p_type == PT_LOAD && segment.p_flags & PF_W))
            writable += segment.p_memsz;
    bool is_fit =
        (writable <= STATIC_BYTES_MAX ||
         fail_input(
             error,
             "its %s of static data would go uncounted, and the limit is %s; use malloc or new",
             text_bytes(writable).text, text_bytes(STATIC_BYTES_MAX).text)) &&
        check_imports(&file, error);
    elf_file_close(&file);
    return is_fit;
}

static uint64_t held_by_malloc(void)
{
    struct mallinfo2 info = mallinfo2();
    return info.uordblks + info.hblkhd;
}

static const struct mapbench_storage *const *open_library(const char *path, struct error *error)
{
    uint64_t before = held_by_malloc();
    running = path;
    void *library =
        dlopen(strchr(path, '/') ? path : path_of("./%s", path).text, RTLD_NOW | RTLD_LOCAL);
    running = NULL;
    const struct mapbench_storage *const *storages =
        library ? dlsym(library, "mapbench_storages") : NULL;
    if (!storages || !*storages)
        error_set(error, ERROR_INPUT, "%s",
                  library ? "it defines no mapbench_storages; see mapbench.h" : dlerror());
    else if (held_by_malloc() > before + LOADING_BYTES_MAX)
        error_set(error, ERROR_INPUT,
                  "it allocates as it is loaded, which would go uncounted; do that in `open`");
    else
        return storages;
    return NULL;
}

static bool add_storage(const struct plugin *plugin, const struct mapbench_storage *storage,
                        struct error *error)
{
    if (storage->interface != MAPBENCH_INTERFACE)
        return fail_input(
            error,
            "it has interface %u, and this mapbench has %d; build it against this mapbench.h",
            storage->interface, MAPBENCH_INTERFACE);
    if (!(storage->name && storage->inherit && storage->map && storage->next && storage->count &&
          storage->clear))
        return fail_input(
            error, "a storage lacks its name, or one of inherit, map, next, count and clear");
    struct observed_storage *observed = heap_new(HEAP_ANALYSIS, struct observed_storage);
    observed_init(observed, storage, &plugin->observer);
    return strategy_add_storage(&observed->storage, plugin->path, error);
}

bool plugin_load(const char *path, struct error *error)
{
    registry_for_each(struct strategy, strategy, &strategies) {
        if (strategy->plugin && file_is_same(strategy->plugin, path))
            return true;
    }
    struct plugin *plugin = heap_new(HEAP_ANALYSIS, struct plugin);
    *plugin = (struct plugin){{enter, leave}, heap_copy_text(HEAP_ANALYSIS, path)};
    const struct mapbench_storage *const *storage =
        check_file(path, error) ? open_library(plugin->path, error) : NULL;
    while (storage && *storage && add_storage(plugin, *storage, error))
        storage++;
    if (storage && !*storage)
        return true;
    error_prefix(error, path_of("the plug-in %s", path).text);
    return false;
}
