#include "allocators/allocator.h"

#include <dlfcn.h>

/* Beyond any thread cache, and below the size at which glibc would adjust its mmap threshold. */
enum {
    PROOF_BYTES = 100000
};

struct registry allocators = REGISTRY("allocator", &glibc_allocator, &tcmalloc_allocator,
                                      &jemalloc_allocator, &mimalloc_allocator);

bool allocator_is_in(const struct allocator *allocator, const char *path)
{
    const char *own = base_name(allocator->library), *version = strstr(own, ".so");
    return strncmp(base_name(path), own,
                   version ? (size_t)(version - own) + strlen(".so") : SIZE_MAX) == 0;
}

static const char *unknown_version(void)
{
    return "";
}

struct allocator allocator_at(const char *path)
{
    struct allocator allocator = {base_name(path), path, .package = path,
                                  .version = unknown_version};
    registry_for_each(struct allocator, known, &allocators) {
        if (allocator_is_in(known, path)) {
            allocator.held = known->held;
            allocator.misses_blocks = known->misses_blocks;
            allocator.version = known->version;
            allocator.profiler = known->profiler;
        }
    }
    return allocator;
}

const char *allocator_locator(const struct allocator *allocator)
{
    return strchr(allocator->library, '/') ? allocator->library : allocator->name;
}

const struct allocator *allocator_locate(const char *locator)
{
    static struct allocator by_path;
    if (!strchr(locator, '/'))
        return registry_find(&allocators, locator);
    by_path = allocator_at(locator);
    return &by_path;
}

bool allocator_prove(const struct allocator *allocator, void *(*allocate)(size_t),
                     void (*release)(void *), struct error *error)
{
    void *address;
    Dl_info info;
    memcpy(&address, &allocate, sizeof address);
    const char *owner =
        dladdr(address, &info) && info.dli_fname ? base_name(info.dli_fname) : "no library";
    if (!allocator_is_in(allocator, owner)) {
        if (allocator->is_default)
            return fail_measurement(error,
                                    "malloc comes from %s, not from %s; choose that "
                                    "allocator, or unset LD_PRELOAD",
                                    owner, allocator->name);
        return fail_measurement(error, "malloc comes from %s, not from %s; is %s installed?", owner,
                                allocator->name, allocator->package);
    }

    if (!allocator->held)
        return true;
    uint64_t before = 0, during = 0;
    bool counted = allocator->held(&before);
    void *volatile block = allocate(PROOF_BYTES);
    counted = counted && allocator->held(&during);
    release(block);
    return (counted && during >= before + PROOF_BYTES) ||
           fail_measurement(error,
                            "%s is loaded, but its counter does not see what malloc hands out",
                            allocator->name);
}
