/* One adapter per allocator. Each is chosen with LD_PRELOAD and reached through dlsym. */
#pragma once

#include "base/registry.h"

struct profiler {
    const char *name;
    const char *pprof; /* the Perl script that reads its dumps */
    bool is_sampled;
    const char *preload;     /* a library to load after the allocator, or NULL */
    const char *settings[3]; /* NAME=value, or NULL */
    /* Any files that the profiler writes by itself start with `prefix`. */
    bool (*start)(const char *prefix);
    bool (*dump)(const char *path);
    void (*stop)(void); /* may be NULL */
};

struct allocator {
    const char *name;
    const char *library;       /* its soname, or the path that a user gave */
    const char *older_library; /* the soname to use where that one is absent, or NULL */
    const char *package;
    bool is_default; /* needs no preload */
    /* Live bytes by the allocator's own count, so in its rounded sizes. False if it is absent.
     * NULL if it has no count that we know. */
    bool (*held)(uint64_t *bytes);
    bool (*misses_blocks)(void); /* whether that count is too low at present; may be NULL */
    const char *(*version)(void);
    const struct profiler *profiler; /* may be NULL */
};

extern const struct allocator glibc_allocator, tcmalloc_allocator, jemalloc_allocator,
    mimalloc_allocator;

extern struct registry allocators;

/* Any shared library that defines malloc. Borrows `path`. */
struct allocator allocator_at(const char *path);

/* One word from which another process finds the allocator again; that gives NULL if it cannot. */
const char *allocator_locator(const struct allocator *allocator);
const struct allocator *allocator_locate(const char *locator);

/* Whether the file is a version of the allocator's library. */
bool allocator_is_in(const struct allocator *allocator, const char *path);

/*
 * Checks that `allocate` lies in the allocator's library, and that using it moves the allocator's
 * own counter. A preload that is missing only draws a warning from the loader.
 */
bool allocator_prove(const struct allocator *allocator, void *(*allocate)(size_t),
                     void (*release)(void *), struct error *error);

/* Sets a function pointer from dlsym, and is false if there is no such symbol. */
#define FIND_FUNCTION(pointer, scope, name) ((*(void **)&(pointer) = dlsym(scope, name)) != NULL)
