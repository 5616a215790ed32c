/*
 * Preloaded into perf. With REFUSE_LOG, it lists the places in the program that allocate. With
 * REFUSE_AT, an offset into the program, it refuses that place's request number REFUSE_NTH.
 */
#include <errno.h>
#include <link.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void *real_malloc(size_t size) __asm__("__libc_malloc");
void *real_calloc(size_t count, size_t size) __asm__("__libc_calloc");
void *real_realloc(void *old, size_t size) __asm__("__libc_realloc");

enum {
    PROGRAM_BYTES = 1 << 24
};

static uintptr_t base, place;
static unsigned long countdown;
static bool seen[PROGRAM_BYTES];
static FILE *list;

__attribute__((constructor)) static void start(void)
{
    const char *path = getenv("REFUSE_LOG"), *at = getenv("REFUSE_AT"), *nth = getenv("REFUSE_NTH");
    base = _r_debug.r_map->l_addr;
    list = path ? fopen(path, "ae") : NULL;
    if (list)
        (void)setvbuf(list, NULL, _IONBF, 0);
    place = at ? strtoul(at, NULL, 16) : 0;
    countdown = nth ? strtoul(nth, NULL, 10) : 0;
    unsetenv("LD_PRELOAD");
}

static bool refuses(const void *return_address)
{
    uintptr_t call = (uintptr_t)return_address - 1 - base;
    if (list && call < PROGRAM_BYTES && !seen[call]) {
        seen[call] = true;
        (void)fprintf(list, "%lx\n", call);
    }
    if (call != place || --countdown)
        return false;
    errno = ENOMEM;
    return true;
}

void *malloc(size_t size)
{
    return refuses(__builtin_return_address(0)) ? NULL : real_malloc(size);
}

void *calloc(size_t count, size_t size)
{
    return refuses(__builtin_return_address(0)) ? NULL : real_calloc(count, size);
}

void *realloc(void *old, size_t size)
{
    return refuses(__builtin_return_address(0)) ? NULL : real_realloc(old, size);
}

char *strdup(const char *text)
{
    size_t size = strlen(text) + 1;
    char *copy = refuses(__builtin_return_address(0)) ? NULL : real_malloc(size);
    return copy ? memcpy(copy, text, size) : NULL;
}
