/* Identifies each binary while it is loaded, and keeps its addresses its own after it is closed. */
#include "allocators/probe/probe.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

static struct range range_of(const struct dl_phdr_info *info)
{
    struct range range = {UINT64_MAX, 0};
    for (const ElfW(Phdr) *segment = info->dlpi_phdr; segment < info->dlpi_phdr + info->dlpi_phnum;
         segment++) {
        if (segment->p_type == PT_LOAD) {
            range.start = MIN(range.start, info->dlpi_addr + segment->p_vaddr - segment->p_offset);
            range.end = MAX(range.end, info->dlpi_addr + segment->p_vaddr + segment->p_memsz);
        }
    }
    return range;
}

static int find_range(struct dl_phdr_info *info, size_t size, void *context)
{
    (void)size;
    struct range *wanted = context, range = range_of(info);
    if (!range_has(range, wanted->start))
        return 0;
    *wanted = range;
    return 1;
}

struct range modules_range_of(const void *address)
{
    struct range range = {(uintptr_t)address, (uintptr_t)address};
    dl_iterate_phdr(find_range, &range);
    return range;
}

static void identify(struct module *module, const struct dl_phdr_info *info)
{
    char resolved[PATH_MAX];
    struct stat status;
    const char *name = *info->dlpi_name ? info->dlpi_name : "/proc/self/exe";
    if (realpath(name, resolved))
        name = resolved;
    memcpy(module->path, name, strnlen(name, sizeof module->path - 1));
    if (stat(module->path, &status) == 0) {
        module->inode = status.st_ino;
        module->changed_ns =
            (uint64_t)status.st_mtim.tv_sec * 1000000000 + (uint64_t)status.st_mtim.tv_nsec;
    }
    for (const ElfW(Phdr) *segment = info->dlpi_phdr; segment < info->dlpi_phdr + info->dlpi_phnum;
         segment++)
        if (segment->p_type == PT_NOTE && !module->id.size) // NOLINTNEXTLINE(*-int-to-ptr)
            module->id = build_id_in_notes((const void *)(info->dlpi_addr + segment->p_vaddr),
                                           segment->p_filesz, false);
}

static unsigned long long loads_recorded;

static int record(struct dl_phdr_info *info, size_t size, void *loads)
{
    (void)size;
    *(unsigned long long *)loads = info->dlpi_adds;
    if (info->dlpi_adds == loads_recorded)
        return 1;
    struct range range = range_of(info);
    for (uint32_t i = 0; i < journal->module_count; i++)
        if (journal->modules[i].start == range.start)
            return 0;
    struct module module = {.start = range.start, .end = range.end};
    identify(&module, info);
    stacks_lock();
    if (journal->module_count < JOURNAL_MODULES)
        journal->modules[journal->module_count++] = module;
    stacks_unlock();
    return 0;
}

void modules_record(void)
{
    unsigned long long loads = 0;
    dl_iterate_phdr(record, &loads);
    loads_recorded = loads;
}

struct loaded {
    struct module *modules;
    size_t count;
};

static int list(struct dl_phdr_info *info, size_t size, void *context)
{
    (void)size;
    struct loaded *loaded = context;
    struct range range = range_of(info);
    struct module *module = &loaded->modules[loaded->count++];
    *module = (struct module){.start = range.start, .end = range.end};
    identify(module, info);
    return loaded->count == JOURNAL_MODULES;
}

/* It fails where the module is still there. The file's name shows in a profiler's list of maps. */
static void reserve(const struct module *module)
{
    int fd = open(module->path, O_RDONLY | O_CLOEXEC);
    // NOLINTNEXTLINE(*-int-to-ptr)
    (void)mmap((void *)module->start, module->end - module->start, PROT_NONE,
               MAP_PRIVATE | MAP_FIXED_NOREPLACE | (fd < 0 ? MAP_ANONYMOUS : 0), fd, 0);
    if (fd >= 0)
        close(fd);
}

/* Otherwise the next plug-in would be loaded there, and be blamed for this one's stacks. */
EXPORT int dlclose(void *handle)
{
    int (*real)(void *);
    if (!FIND_FUNCTION(real, RTLD_NEXT, "dlclose"))
        abort();
    size_t size = JOURNAL_MODULES * sizeof(struct module);
    struct loaded before = {journal || running_profiler ? shadow_map(size) : NULL, 0};
    if (!before.modules)
        return real(handle);
    dl_iterate_phdr(list, &before);
    int failure = real(handle);
    bool was_busy = is_busy;
    is_busy = true;
    for (size_t i = 0; i < before.count; i++)
        reserve(&before.modules[i]);
    munmap(before.modules, size);
    is_busy = was_busy;
    return failure;
}
