/* One adapter per allocator. Each is chosen with LD_PRELOAD and reached through dlsym. */
#pragma once

#include "base/error.h"

struct profiler {
    const char *name;
    const char *pprof; /* the program that reads its dumps */
    const char *pprof_package;
    bool is_sampled;
    const char *preload;     /* replaces the allocator's own */
    const char *settings[3]; /* NAME=value, or NULL */
    /* Any files that the profiler writes by itself start with `prefix`. */
    bool (*start)(const char *prefix);
    bool (*dump)(const char *path);
    void (*stop)(void); /* may be NULL */
};

struct allocator {
    const char *name;
    const char *library; /* its soname, and the start of its file's name */
    const char *package;
    bool is_default; /* needs no preload */
    /* Live bytes by the allocator's own count, so in its rounded sizes. False if it is absent. */
    bool (*held)(uint64_t *bytes);
    const char *(*version)(void);
    const struct profiler *profiler; /* may be NULL */
};

extern const struct allocator glibc_allocator, tcmalloc_allocator, jemalloc_allocator,
    mimalloc_allocator;

enum {
    ALLOCATOR_COUNT = 4
};
extern const struct allocator *const allocators[ALLOCATOR_COUNT];

/* NULL if there is none. */
const struct allocator *allocator_named(const char *name);

/*
 * Checks that `allocate` lies in the allocator's library, and that using it moves the allocator's
 * own counter. A preload that is missing only draws a warning from the loader.
 */
bool allocator_prove(const struct allocator *allocator, void *(*allocate)(size_t),
                     void (*release)(void *), struct error *error);

/* Sets a function pointer from dlsym, and is false if there is no such symbol. */
#define FIND_FUNCTION(pointer, scope, name) ((*(void **)&(pointer) = dlsym(scope, name)) != NULL)
