// Has its own malloc, as rustc does, and fails unless every block comes from it and returns to it.
#include <cstdlib>
#include <cstring>
#include <cwchar>
#include <dlfcn.h>
#include <initializer_list>

alignas(64) static char arena[1 << 20];
static size_t used, freed;

extern "C" void *aligned_alloc(size_t, size_t size) noexcept
{
    void *block = arena + used;
    used += (size + 64) & -64;
    return block;
}

extern "C" int posix_memalign(void **block, size_t alignment, size_t size) noexcept
{
    *block = aligned_alloc(alignment, size);
    return 0;
}

extern "C" void *malloc(size_t size) noexcept
{
    return aligned_alloc(64, size);
}

extern "C" void *calloc(size_t count, size_t size) noexcept
{
    return malloc(count * size);
}

extern "C" void *realloc(void *block, size_t size) noexcept
{
    return block ? memmove(malloc(size), block, size) : malloc(size);
}

extern "C" void free(void *block) noexcept
{
    if (block && (block < arena || block >= arena + sizeof arena))
        abort();
    freed++;
}

struct alignas(64) Line {
    char bytes[64];
};

int main()
{
    free(strdup("a"));
    free(strndup("a", 1));
    free(wcsdup(L"a"));
    free(realpath(".", nullptr));
    free(reallocarray(nullptr, 2, 2));
    size_t before = freed;
    delete new char;
    delete new Line;
    if (freed != before + 2)
        return 1;
    for (const char *name : {"free_sized", "sdallocx"})
        if (auto release = (void (*)(void *, size_t, int))dlsym(RTLD_DEFAULT, name))
            release(malloc(1), 1, 0);
}
