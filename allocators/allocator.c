#include "allocators/allocator.h"

#include <dlfcn.h>

/* Beyond any thread cache, and below the size at which glibc would adjust its mmap threshold. */
enum {
    PROOF_BYTES = 100000
};

const struct allocator *const allocators[ALLOCATOR_COUNT] = {
    &glibc_allocator, &tcmalloc_allocator, &jemalloc_allocator, &mimalloc_allocator};

const struct allocator *allocator_named(const char *name)
{
    for (size_t i = 0; i < ALLOCATOR_COUNT; i++)
        if (same_text(allocators[i]->name, name))
            return allocators[i];
    return NULL;
}

bool allocator_prove(const struct allocator *allocator, void *(*allocate)(size_t),
                     void (*release)(void *), struct error *error)
{
    void *address;
    Dl_info info;
    memcpy(&address, &allocate, sizeof address);
    const char *owner =
        dladdr(address, &info) && info.dli_fname ? base_name(info.dli_fname) : "no library";
    if (!starts_with(owner, allocator->library)) {
        if (allocator->is_default)
            return fail_measurement(error,
                                    "malloc comes from %s, not from %s; choose that "
                                    "allocator, or unset LD_PRELOAD",
                                    owner, allocator->name);
        return fail_measurement(error, "malloc comes from %s, not from %s; is %s installed?", owner,
                                allocator->library, allocator->package);
    }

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
