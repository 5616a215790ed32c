#include "base/heap.h"

#include <stdlib.h>

const char *const heap_kind_names[HEAP_KINDS] = {
    [HEAP_THREADS] = "threads",   [HEAP_MAPS] = "maps",   [HEAP_DSOS] = "dsos",
    [HEAP_SYMBOLS] = "symbols",   [HEAP_QUEUE] = "queue", [HEAP_READER] = "reader",
    [HEAP_ANALYSIS] = "analysis",
};

struct heap_backend heap_backend = {realloc, calloc, free};

static _Thread_local struct heap_counts counts;
static _Thread_local enum heap_kind library_kind = HEAP_READER;
static _Thread_local uint64_t recent_peak_bytes;
static uint64_t watched_bytes = UINT64_MAX;
static void (*on_reached)(void);
static void (*on_exhausted)(void);

size_t heap_charge(enum heap_kind kind, size_t old_size, size_t size)
{
    counts.allocations += size != 0;
    counts.live_bytes += size - old_size;
    counts.live_by_kind[kind] += size - old_size;

    uint64_t model = counts.live_by_kind[HEAP_THREADS] + counts.live_by_kind[HEAP_MAPS];
    counts.peak_model_bytes = MAX(counts.peak_model_bytes, model);
    recent_peak_bytes = MAX(recent_peak_bytes, counts.live_bytes);
    if (counts.live_bytes > counts.peak_bytes) {
        counts.peak_bytes = counts.live_bytes;
        memcpy(counts.at_peak_by_kind, counts.live_by_kind, sizeof counts.live_by_kind);
    }
    return size;
}

void *heap_checked(void *block)
{
    if (!block) {
        if (on_exhausted)
            on_exhausted();
        abort();
    }
    if (on_reached && counts.live_bytes >= watched_bytes) {
        watched_bytes = UINT64_MAX;
        on_reached();
    }
    return block;
}

void heap_free(enum heap_kind kind, void *block, size_t size)
{
    if (!block)
        return;
    counts.live_bytes -= size;
    counts.live_by_kind[kind] -= size;
    heap_backend.release(block);
}

char *heap_copy_text(enum heap_kind kind, const char *text)
{
    size_t size = strlen(text) + 1;
    return memcpy(heap_alloc(kind, size), text, size);
}

void heap_free_text(enum heap_kind kind, char *text)
{
    if (text)
        heap_free(kind, text, strlen(text) + 1);
}

void heap_adopt(const struct heap_counts *theirs)
{
    for (enum heap_kind kind = 0; kind < HEAP_KINDS; kind++)
        heap_charge(kind, 0, theirs->live_by_kind[kind]);
}

const struct heap_counts *heap_counts(void)
{
    return &counts;
}

uint64_t heap_take_recent_peak(void)
{
    uint64_t peak = recent_peak_bytes;
    recent_peak_bytes = counts.live_bytes;
    return peak;
}

void heap_restart(void)
{
    recent_peak_bytes = 0;
    counts = (struct heap_counts){0};
}

void heap_watch(uint64_t bytes, void (*reached)(void))
{
    watched_bytes = bytes;
    on_reached = reached;
}

void heap_on_exhaustion(void (*exhausted)(void))
{
    on_exhausted = exhausted;
}

enum heap_kind heap_set_library_kind(enum heap_kind kind)
{
    enum heap_kind before = library_kind;
    library_kind = kind;
    return before;
}

enum heap_kind heap_library_kind(void)
{
    return library_kind;
}
