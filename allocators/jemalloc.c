#include "allocators/allocator.h"

#include <dlfcn.h>

static bool control(const char *name, void *get, size_t get_size, void *set, size_t set_size)
{
    static int (*mallctl)(const char *, void *, size_t *, void *, size_t);
    return (mallctl || FIND_FUNCTION(mallctl, RTLD_DEFAULT, "mallctl")) &&
           mallctl(name, get, get ? &get_size : NULL, set, set_size) == 0;
}

static bool jemalloc_held(uint64_t *bytes)
{
    /* The statistics are a snapshot, taken when the epoch is written. */
    uint64_t epoch = 1;
    size_t value = 0;
    bool found = control("epoch", NULL, 0, &epoch, sizeof epoch) &&
                 control("stats.allocated", &value, sizeof value, NULL, 0);
    *bytes = value;
    return found;
}

static const char *jemalloc_version(void)
{
    const char *version = "";
    control("version", &version, sizeof version, NULL, 0);
    return version;
}

static bool jemalloc_start(const char *prefix)
{
    (void)prefix;
    bool enabled = false;
    return control("opt.prof", &enabled, sizeof enabled, NULL, 0) && enabled;
}

static bool jemalloc_dump(const char *path)
{
    return control("prof.dump", NULL, 0, &path, sizeof path);
}

static const struct profiler jemalloc_profiler = {
    .name = "jemalloc",
    .pprof = "jeprof",
    .is_sampled = true,
    /* One sample per 16 KiB: the default, 512 KiB, would see nothing of a small heap. */
    .settings = {"MALLOC_CONF=prof:true,lg_prof_sample:14"},
    .start = jemalloc_start,
    .dump = jemalloc_dump,
};

const struct allocator jemalloc_allocator = {
    .name = "jemalloc",
    .library = "libjemalloc.so.2",
    .package = "libjemalloc2",
    .held = jemalloc_held,
    .version = jemalloc_version,
    .profiler = &jemalloc_profiler,
};
