#include "allocators/runtimes/adapter.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    SEEN_TRIES = 8,
    SQUARINGS = 12
};

#define HEAP_BYTES (SAMPLED_STACKS * sizeof(struct sampled))

static struct place_log *place_log;

static void tell(enum runtime_id runtime, const char *trouble)
{
    struct runtime_report *report = &ledger->runtimes[runtime];
    if (!*report->trouble)
        snprintf(report->trouble, sizeof report->trouble, "%s", trouble);
}

void adapter_fail(enum runtime_id runtime, const char *format, ...)
{
    struct runtime_report report;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(report.trouble, sizeof report.trouble, format, arguments);
    va_end(arguments);
    tell(runtime, report.trouble);
    tables.runtime.misses_objects = true;
}

/* The ledger's descriptor is long closed, but a shared mapping can be copied and moved along. */
bool adapter_begin(enum runtime_id runtime)
{
    if (place_log)
        return true;
    int saved_errno = errno;
    // NOLINTNEXTLINE(*-int-to-ptr)
    void *copy = (void *)syscall(SYS_mremap, ledger, 0L, PLACE_LOG_BYTES, (long)MREMAP_MAYMOVE);
    if (copy != MAP_FAILED &&
        remap_file_pages(copy, PLACE_LOG_BYTES, 0, PLACE_LOG_OFFSET / (uint64_t)getpagesize(),
                         MAP_NONBLOCK) == 0)
        place_log = copy;
    else
        adapter_fail(runtime, "the probe could not map a place for their names");
    errno = saved_errno;
    return place_log;
}

static void log_place(const struct place *place)
{
    size_t function = strlen(place->function) + 1, file = strlen(place->file) + 1;
    uint64_t bytes = round_up(sizeof(struct logged_place) + function + file, sizeof(uint64_t));
    uint64_t at = atomic_fetch_add(&place_log->used_bytes, bytes);
    if (at + bytes > PLACE_RECORDS_BYTES) {
        tell(place->runtime, "there are more lines than there is room to name");
        return;
    }
    struct logged_place *record = (void *)(place_log->records + at);
    *record = (struct logged_place){(uint16_t)bytes, (uint16_t)place->runtime, place->line};
    memcpy(mempcpy(record + 1, place->function, function), place->file, file);
}

uint64_t adapter_name(const struct place *place)
{
    uint64_t frame = place_frame(place);
    _Atomic uint64_t *seen = &place_log->seen[frame % (LENGTH(place_log->seen) - SEEN_TRIES)];
    for (int i = 0; i < SEEN_TRIES && *seen && *seen != frame; i++)
        seen++;
    if (*seen != frame) {
        log_place(place);
        *seen = frame;
    }
    return frame;
}

static bool replace_heap(struct sampled *old, struct sampled *heap)
{
    for (size_t i = 0; i < SAMPLED_HEAPS; i++)
        if (__sync_bool_compare_and_swap(&tables.runtime.heaps[i], old, heap))
            return true;
    return false;
}

struct sampled *adapter_open_heap(enum runtime_id runtime)
{
    struct sampled *heap = shadow_map(HEAP_BYTES);
    if (heap && replace_heap(NULL, heap))
        return heap;
    if (heap)
        syscall(SYS_munmap, heap, HEAP_BYTES);
    adapter_fail(runtime, "there is no room for the samples of one more heap");
    return NULL;
}

void adapter_close_heap(struct sampled *heap)
{
    if (heap && replace_heap(heap, NULL))
        syscall(SYS_munmap, heap, HEAP_BYTES);
}

/* It is missed with a chance of exp(-size / SAMPLE_BYTES). The probe has no libm. */
struct sampled_amount adapter_weigh(uint64_t size)
{
    double missed = 1 / (1 + (double)MAX(size, 1) / SAMPLE_BYTES / (1 << SQUARINGS));
    for (int i = 0; i < SQUARINGS; i++)
        missed *= missed;
    return (struct sampled_amount){(double)size / (1 - missed), 1 / (1 - missed)};
}

uint32_t adapter_sampled_stack(const uint64_t *frames, uint32_t depth)
{
    uint32_t id = stacks_of(frames, depth);
    id = id < SAMPLED_STACKS ? id : STACK_TOO_MANY;
    probe_lock();
    tables.runtime.sampled_stacks = MAX(tables.runtime.sampled_stacks, id + 1);
    probe_unlock();
    return id;
}
