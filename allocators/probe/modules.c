#include "allocators/probe/modules.h"

#include "allocators/probe/readable.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <sys/auxv.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

// NOLINTBEGIN(*-int-to-ptr)

_Atomic uint32_t modules_unloads;

static struct module *modules;
static struct loaded *all_loaded;

struct segments {
    const ElfW(Phdr) * first, *end;
};

void modules_start(struct module *shared)
{
    modules = shared;
}

static struct segments segments_of(const struct dl_find_object *found)
{
    if (found->dlfo_link_map == _r_debug.r_map) {
        const ElfW(Phdr) *first = (const void *)getauxval(AT_PHDR);
        return (struct segments){first, first + getauxval(AT_PHNUM)};
    }
    /* Of a module with gaps, the loader gives only the piece that was asked for. */
    const uint64_t starts[] = {(uintptr_t)found->dlfo_map_start, found->dlfo_link_map->l_addr};
    for (size_t i = 0; i < LENGTH(starts); i++) {
        const ElfW(Ehdr) *header = (const void *)starts[i];
        if (is_readable(starts[i]) && memcmp(header->e_ident, ELFMAG, SELFMAG) == 0) {
            const ElfW(Phdr) *first = (const void *)(starts[i] + header->e_phoff);
            return (struct segments){first, first + header->e_phnum};
        }
    }
    return (struct segments){0};
}

static struct range range_of(const struct dl_find_object *found)
{
    struct range range = {(uintptr_t)found->dlfo_map_start, (uintptr_t)found->dlfo_map_end};
    struct segments segments = segments_of(found);
    for (const ElfW(Phdr) *segment = segments.first; segment < segments.end; segment++) {
        uint64_t start = found->dlfo_link_map->l_addr + segment->p_vaddr;
        if (segment->p_type == PT_LOAD)
            range =
                (struct range){MIN(range.start, start), MAX(range.end, start + segment->p_memsz)};
    }
    return range;
}

struct range modules_range_of(const void *address)
{
    struct dl_find_object found;
    return _dl_find_object((void *)address, &found) == 0 ? range_of(&found) : (struct range){0};
}

/* Not with realpath or snprintf, which need kilobytes of stack; nor where a thread is cancelled. */
static void resolve(const char *name, struct module *module)
{
    char link[32] = "/proc/self/fd/";
    struct stat status;
    if (account->is_sandboxed) {
        memcpy(module->path, name, strnlen(name, sizeof module->path - 1));
        return;
    }
    int fd = (int)syscall(SYS_openat, AT_FDCWD, name, O_PATH | O_CLOEXEC), digits = 1;
    for (int rest = fd; rest >= 10; rest /= 10)
        digits++;
    for (int rest = fd; digits-- > 0; rest /= 10)
        link[sizeof "/proc/self/fd" + (size_t)digits] = (char)('0' + rest % 10);
    if (fd < 0 || readlink(link, module->path, sizeof module->path - 1) <= 0)
        memcpy(module->path, name, strnlen(name, sizeof module->path - 1));
    if (fd >= 0)
        syscall(SYS_close, fd);
    if (stat(module->path, &status) == 0) {
        module->inode = status.st_ino;
        module->changed_ns =
            (uint64_t)status.st_mtim.tv_sec * 1000000000 + (uint64_t)status.st_mtim.tv_nsec;
    }
}

static uint32_t number_of(const struct dl_find_object *found, uint64_t link_end)
{
    static struct module module;
    const struct link_map *map = found->dlfo_link_map;
    struct segments segments = segments_of(found);
    memset(&module, 0, sizeof module);
    resolve(*map->l_name ? map->l_name : "/proc/self/exe", &module);
    for (const ElfW(Phdr) *segment = segments.first; segment < segments.end; segment++)
        if (segment->p_type == PT_NOTE && !module.id.size)
            module.id = build_id_in_notes((const void *)(map->l_addr + segment->p_vaddr),
                                          segment->p_filesz, false);
    for (uint32_t number = 0; number < MIN(ledger->module_count, LEDGER_MODULES); number++) {
        const struct module *known = &modules[number];
        if (__atomic_load_n(&known->end, __ATOMIC_ACQUIRE) && known->inode == module.inode &&
            known->changed_ns == module.changed_ns && build_id_equal(&known->id, &module.id) &&
            same_text(known->path, module.path))
            return number;
    }
    uint32_t number = ledger->module_count++;
    if (number >= LEDGER_MODULES)
        return NO_MODULE;
    module.start = module_base(number);
    module.addressing = BY_LINK_ADDRESS;
    modules[number] = module;
    __atomic_store_n(&modules[number].end, module.start + link_end, __ATOMIC_RELEASE);
    return number;
}

const struct loaded *modules_find(uint64_t address)
{
    struct dl_find_object found;
    if (_dl_find_object((void *)address, &found) != 0)
        return NULL;
    struct loaded *loaded = all_loaded;
    while (loaded && !(loaded->map == found.dlfo_link_map && range_has(loaded->range, address)))
        loaded = loaded->next;
    if (loaded)
        return loaded;
    struct range range = range_of(&found);
    uint64_t bias = found.dlfo_link_map->l_addr;
    uint32_t number = number_of(&found, range.end - bias);
    for (loaded = all_loaded; loaded; loaded = loaded->next) {
        if (loaded->number == number && number != NO_MODULE && loaded->range.start == range.start) {
            loaded->map = found.dlfo_link_map;
            return loaded;
        }
    }
    if ((loaded = probe_reserve(sizeof *loaded))) {
        *loaded = (struct loaded){all_loaded, found.dlfo_link_map, range, bias,
                                  number,     found.dlfo_eh_frame};
        __atomic_store_n(&all_loaded, loaded, __ATOMIC_RELEASE);
    }
    return loaded;
}

void modules_note_closed(void)
{
    struct dl_find_object found;
    for (struct loaded *loaded = all_loaded; loaded; loaded = loaded->next)
        if (loaded->map && (_dl_find_object((void *)(loaded->range.end - 1), &found) != 0 ||
                            found.dlfo_link_map != loaded->map)) {
            loaded->map = NULL;
            modules_unloads++;
        }
}

// NOLINTEND(*-int-to-ptr)
