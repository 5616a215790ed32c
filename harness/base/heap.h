/*
 * Counted allocation. Frees are sized, so counting adds no header to the blocks that it counts.
 * Allocation does not return on failure. Each thread has counts of its own.
 */
#pragma once

#include "base/util.h"

enum heap_kind {
    HEAP_THREADS, /* with HEAP_MAPS, "the model" */
    HEAP_MAPS,
    HEAP_DSOS,
    HEAP_SYMBOLS,
    HEAP_QUEUE,
    HEAP_READER,
    HEAP_ANALYSIS,
    HEAP_KINDS,
};

extern const char *const heap_kind_names[HEAP_KINDS];

struct heap_counts {
    uint64_t live_bytes;
    uint64_t peak_bytes;
    uint64_t peak_model_bytes;
    uint64_t allocations;
    uint64_t live_by_kind[HEAP_KINDS];
    uint64_t at_peak_by_kind[HEAP_KINDS]; /* adds up to peak_bytes */
};

/* Where memory comes from: malloc, or what lies behind the program's own malloc if it has one. */
struct heap_backend {
    void *(*resize)(void *block, size_t size);
    void *(*zeroed)(size_t count, size_t size);
    void (*release)(void *block);
};

extern struct heap_backend heap_backend;

/* Macros, so that a heap profile charges the caller and not a wrapper. Sizes are never 0. */
#define heap_resize(kind, block, old_size, size) \
    heap_checked(heap_backend.resize(block, heap_charge(kind, old_size, size)))
#define heap_alloc(kind, size) heap_resize(kind, NULL, 0, size)
#define heap_alloc_zeroed(kind, size) \
    heap_checked(heap_backend.zeroed(1, heap_charge(kind, 0, size)))
#define heap_new(kind, type) ((type *)memset(heap_alloc(kind, sizeof(type)), 0, sizeof(type)))

void heap_free(enum heap_kind kind, void *block, size_t size);
char *heap_copy_text(enum heap_kind kind, const char *text);
void heap_free_text(enum heap_kind kind, char *text);

const struct heap_counts *heap_counts(void);

/* Takes over the blocks that a thread with these counts has left behind. */
void heap_adopt(const struct heap_counts *theirs);

/* The most that was live since the last call. */
uint64_t heap_take_recent_peak(void);

/* Forgets the past, so that a measurement starts from zero. Older blocks must outlive it. */
void heap_restart(void);

/* Calls `reached` once, from inside the allocation that first takes the heap to `bytes`. */
void heap_watch(uint64_t bytes, void (*reached)(void));

/* `exhausted` must not return. Without one, running out of memory aborts. */
void heap_on_exhaustion(void (*exhausted)(void));

/* Sets the kind that libraries' own allocations count under, and returns the one before. */
enum heap_kind heap_set_library_kind(enum heap_kind kind);
enum heap_kind heap_library_kind(void);

/* The two halves of heap_resize. The first returns `size`, the second `block`. */
size_t heap_charge(enum heap_kind kind, size_t old_size, size_t size);
/* Inlined, it would own the address that the allocator returns to, and pprof would blame it. */
void *heap_checked(void *block) __attribute__((returns_nonnull, noinline));
