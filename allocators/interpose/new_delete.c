/*
 * The other allocators bring their own new and delete, which never reach malloc. The next
 * definition takes over on failure, because it knows how to throw; and in a program that replaces
 * some forms, because it knows how the rest must call those.
 */
#include "allocators/allocator.h"
#include "allocators/interpose/interpose.h"

#include <dlfcn.h>
#include <malloc.h>
#include <stdlib.h>

static bool program_replaces_any(void);

/* A program's own malloc is likelier to have aligned_alloc, but some refuse odd sizes there. */
static void *allocate_aligned(size_t alignment, size_t size)
{
    return size & (alignment - 1) ? memalign(alignment, size) : aligned_alloc(alignment, size);
}

/* The C++ library of a C program's plug-in is not in the search order. */
static __attribute__((cold)) void *find_next(const char *symbol, const void *caller)
{
    Dl_info info;
    const char *libraries[] = {dladdr(caller, &info) && *info.dli_fname ? info.dli_fname : NULL,
                               "libstdc++.so.6", "libc++.so.1"};
    void *own = dlsym(RTLD_DEFAULT, symbol), *next = dlsym(RTLD_NEXT, symbol);
    for (size_t i = 0; (!next || next == own) && i < LENGTH(libraries); i++) {
        void *library = libraries[i] ? dlopen(libraries[i], RTLD_LAZY | RTLD_NOLOAD) : NULL;
        next = library ? dlsym(library, symbol) : NULL;
        if (library)
            dlclose(library);
    }
    return next == own ? NULL : next;
}

#define DEFINE_NEW(symbol, parameters, arguments, allocation)                            \
    EXPORT void *new##symbol parameters __asm__(#symbol);                                \
    void *new##symbol parameters                                                         \
    {                                                                                    \
        static void *(*next)parameters; /* NOLINT(bugprone-macro-parentheses) */         \
        if (program_replaces_any() && (next || FIND_FUNCTION(next, RTLD_NEXT, #symbol))) \
            return next arguments;                                                       \
        void *block = (allocation);                                                      \
        if (block)                                                                       \
            return block;                                                                \
        __typeof__(next) thrower;                                                        \
        *(void **)&thrower = find_next(#symbol, __builtin_return_address(0));            \
        return thrower ? thrower arguments : NULL;                                       \
    }

#define DEFINE_NEWS(prefix)                                                                 \
    DEFINE_NEW(prefix, (size_t size), (size), malloc(size))                                 \
    DEFINE_NEW(prefix##RKSt9nothrow_t, (size_t size, void *tag), (size, tag), malloc(size)) \
    DEFINE_NEW(prefix##St11align_val_t, (size_t size, size_t to), (size, to),               \
               allocate_aligned(to, size))                                                  \
    DEFINE_NEW(prefix##St11align_val_tRKSt9nothrow_t, (size_t size, size_t to, void *tag),  \
               (size, to, tag), allocate_aligned(to, size))

/* Every delete takes the block and at most two more words. */
#define DEFINE_DELETE(symbol)                                                              \
    EXPORT void delete##symbol(void *block, size_t second, size_t third) __asm__(#symbol); \
    void delete##symbol(void *block, size_t second, size_t third)                          \
    {                                                                                      \
        static void (*next)(void *, size_t, size_t);                                       \
        if (program_replaces_any() && (next || FIND_FUNCTION(next, RTLD_NEXT, #symbol)))   \
            next(block, second, third);                                                    \
        else                                                                               \
            free(block);                                                                   \
    }

#define DEFINE_DELETES(prefix)              \
    DEFINE_DELETE(prefix)                   \
    DEFINE_DELETE(prefix##m)                \
    DEFINE_DELETE(prefix##RKSt9nothrow_t)   \
    DEFINE_DELETE(prefix##St11align_val_t)  \
    DEFINE_DELETE(prefix##mSt11align_val_t) \
    DEFINE_DELETE(prefix##St11align_val_tRKSt9nothrow_t)

DEFINE_NEWS(_Znwm)
DEFINE_NEWS(_Znam)
DEFINE_DELETES(_ZdlPv)
DEFINE_DELETES(_ZdaPv)

static __attribute__((cold)) bool find_replacement(void)
{
    static const char *const basic_forms[] = {
        "_Znwm",  "_Znam",  "_ZnwmSt11align_val_t",  "_ZnamSt11align_val_t",
        "_ZdlPv", "_ZdaPv", "_ZdlPvSt11align_val_t", "_ZdaPvSt11align_val_t"};
    Dl_info own, found;
    if (!dladdr(basic_forms, &own))
        return false;
    for (size_t i = 0; i < LENGTH(basic_forms); i++)
        if (dladdr(dlsym(RTLD_DEFAULT, basic_forms[i]), &found) && found.dli_fbase != own.dli_fbase)
            return dlsym(RTLD_NEXT, basic_forms[i]);
    return false;
}

static bool program_replaces_any(void)
{
    static _Atomic enum {
        UNKNOWN,
        NO,
        YES
    } answer;
    if (answer == UNKNOWN)
        answer = find_replacement() ? YES : NO;
    return answer == YES;
}

void new_prepare(void)
{
    program_replaces_any();
}
