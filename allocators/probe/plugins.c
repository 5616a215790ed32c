/* Libraries that come and go while the program runs. */
#include "allocators/probe/join.h"
#include "allocators/probe/modules.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    LISTED_MAX = 2048
};

struct listed {
    size_t count;
    struct {
        struct range range;
        char path[1024];
    } modules[LISTED_MAX];
};

static int list(struct dl_phdr_info *info, size_t size, void *context)
{
    (void)size;
    struct listed *listed = context;
    listed->modules[listed->count].range = modules_range_of(info->dlpi_phdr);
    memcpy(listed->modules[listed->count].path, info->dlpi_name,
           strnlen(info->dlpi_name, sizeof listed->modules->path - 1));
    return ++listed->count == LISTED_MAX;
}

/* It fails where the module is still there. The file's name shows in a profiler's list of maps. */
static void reserve(struct range range, const char *path)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    // NOLINTNEXTLINE(*-int-to-ptr)
    (void)mmap((void *)range.start, range.end - range.start, PROT_NONE,
               MAP_PRIVATE | MAP_FIXED_NOREPLACE | (fd < 0 ? MAP_ANONYMOUS : 0), fd, 0);
    if (fd >= 0)
        close(fd);
}

/* An allocator's profiler keeps bare addresses, so no later plug-in may be given this one's. */
static int close_and_reserve(int (*real)(void *), void *handle)
{
    struct listed *before = shadow_map(sizeof *before);
    if (!before)
        return real(handle);
    dl_iterate_phdr(list, before);
    int failure = real(handle);
    bool was_busy = is_busy;
    is_busy = true;
    for (size_t i = 0; i < before->count; i++)
        reserve(before->modules[i].range, before->modules[i].path);
    munmap(before, sizeof *before);
    is_busy = was_busy;
    return failure;
}

EXPORT int dlclose(void *handle)
{
    int (*real)(void *);
    if (!FIND_FUNCTION(real, RTLD_NEXT, "dlclose"))
        abort();
    return running_profiler ? close_and_reserve(real, handle) : real(handle);
}

/* It ends in a jump, as the loader searches the paths of whoever it takes for the caller. */
EXPORT void *dlmopen(Lmid_t space, const char *file, int mode)
{
    static void *(*real)(Lmid_t, const char *, int);
    if (!real && !FIND_FUNCTION(real, RTLD_NEXT, "dlmopen"))
        abort();
    join();
    if (space != LM_ID_BASE)
        probe_give_up("it opens libraries with dlmopen, which gives them a malloc of their own");
    return real(space, file, mode);
}
