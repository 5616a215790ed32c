#include "allocators/allocator.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>

static char dump_prefix[PATH_MAX];
static int dump_count;

static bool tcmalloc_held(uint64_t *bytes)
{
    static int (*get)(const char *, size_t *);
    size_t value = 0;
    bool found = (get || FIND_FUNCTION(get, RTLD_DEFAULT, "MallocExtension_GetNumericProperty")) &&
                 get("generic.current_allocated_bytes", &value);
    *bytes = value;
    return found;
}

static const char *tcmalloc_version(void)
{
    const char *(*version)(int *, int *, const char **);
    return FIND_FUNCTION(version, RTLD_DEFAULT, "tc_version") ? version(NULL, NULL, NULL) : "";
}

static void gperftools_stop(void)
{
    void (*stop)(void);
    if (FIND_FUNCTION(stop, RTLD_DEFAULT, "HeapProfilerStop"))
        stop();
}

/* Started by hand, because HEAPPROFILE changes its prefix at every exec. */
static bool gperftools_start(const char *prefix)
{
    void (*start)(const char *);
    if (!FIND_FUNCTION(start, RTLD_DEFAULT, "HeapProfilerStart"))
        return false; /* the _minimal library has no profiler */
    snprintf(dump_prefix, sizeof dump_prefix, "%s", prefix);
    start(prefix);
    return true;
}

/* Forked children number their dumps as the parent does, so each is moved out of their way. */
static bool gperftools_dump(const char *path)
{
    void (*dump)(const char *);
    char written[PATH_MAX + 32];
    if (!FIND_FUNCTION(dump, RTLD_DEFAULT, "HeapProfilerDump"))
        return false;
    dump("peak");
    snprintf(written, sizeof written, "%s.%04d.heap", dump_prefix, ++dump_count);
    return rename(written, path) == 0;
}

static const struct profiler gperftools = {
    .name = "gperftools",
    .pprof = "google-pprof",
    /* libgcc unwinds five times faster than libunwind, which exports the same names. */
    .preload = "libgcc_s.so.1",
    .settings = {"TCMALLOC_STACKTRACE_METHOD=libgcc", "HEAP_PROFILE_INUSE_INTERVAL=0",
                 "HEAP_PROFILE_ALLOCATION_INTERVAL=0"},
    .start = gperftools_start,
    .dump = gperftools_dump,
    .stop = gperftools_stop,
};

const struct allocator tcmalloc_allocator = {
    .name = "tcmalloc",
    .library = "libtcmalloc.so.4",
    .package = "gperftools (libgoogle-perftools4)",
    .held = tcmalloc_held,
    .version = tcmalloc_version,
    .profiler = &gperftools,
};
