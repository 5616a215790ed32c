/*
 * Stand-ins for every function that allocates or frees in libc's or libstdc++'s name. They call the
 * real allocator and tell a tally, which whoever links them defines: the probe, or the worker.
 */
#pragma once

#include "allocators/interpose/shadow.h"

#define EXPORT __attribute__((visibility("default")))
/* Unlike the general model, it never allocates. */
#define PER_THREAD _Thread_local __attribute__((tls_model("initial-exec")))

struct real_allocator {
    void *(*malloc)(size_t);
    void *(*calloc)(size_t, size_t);
    void *(*realloc)(void *, size_t);
    void *(*memalign)(size_t, size_t);
    void *(*aligned_alloc)(size_t, size_t);
    int (*posix_memalign)(void **, size_t, size_t);
    char *(*realpath)(const char *, char *);
    void (*free)(void *);
};

/* What comes after the stand-ins in the search order. */
const struct real_allocator *real_allocator(void);

/* Clears what is in a block before the program gets it. `size` is what was asked for. */
struct wiper {
    size_t (*length_of)(void *block, size_t size); /* as far as the program may write */
    void (*wipe)(void *block, size_t kept, size_t size);
};

extern const struct wiper *wiper; /* or NULL */

/* Asks the loader now what new would ask at its first call, which would clear dlerror. */
void new_prepare(void);

/* `block` may be NULL, and is returned. `alignment` is 0 unless one was asked for. */
void *tally_allocated(void *block, size_t size, size_t alignment);

/* A block is taken before the allocator sees it, as another thread may then be given its address.
 * Afterwards its note is released or, if it is still there, put back. */
struct block_note tally_take(const void *block);
void tally_release(struct block_note note);
void tally_put_back(const void *block, struct block_note note);
